"""Printing findings."""

from collections.abc import Iterable

import typer

from router.platforms.protocol import Finding
from router.text import redact

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def show(findings: Iterable[Finding]) -> None:
    for finding in findings:
        state = typer.style(f"{finding.state:7}", fg=COLOURS[finding.state])
        typer.echo(f"{state} {_printable(f'{finding.subject}: {finding.detail}')}")
        if finding.fix:
            typer.echo(f"{'':7} Fix: {_printable(finding.fix)}")


def _printable(text: str) -> str:
    """Remove control characters, because names from a platform could contain terminal escape sequences."""
    return "".join(character if character.isprintable() else " " for character in redact(text))


def any_failed(findings: Iterable[Finding]) -> bool:
    return any(finding.state == "failed" for finding in findings)
