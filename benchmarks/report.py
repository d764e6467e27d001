"""Results go to standard output as Markdown, and progress to standard error."""

import sys
from collections.abc import Iterable, Sequence


def progress(text: str) -> None:
    print(f"… {text}", file=sys.stderr, flush=True)


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    print(f"### {title}", "", *lines, "", sep="\n", flush=True)
