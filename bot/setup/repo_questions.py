"""The questions of `crewline init` about a repository and its forge."""

import asyncio
import os
import re
from pathlib import Path

import typer

from agents.config.forges import API_PATHS, known_forge, split_remote
from bot.setup import report, repos
from bot.setup.draft import ConfigDraft
from router.failures import Misconfigured
from router.platforms.protocol import Finding

TOKEN_HINTS = {
    "github": "Make a fine-grained token for it, with write access to Contents and Pull requests, and read access to "
    "Actions and Commit statuses.",
    "gitlab": "Make an access token for it, with the role Developer and the scope api.",
    "gitea": "Make a token with the scopes write:repository, write:issue and read:user, for an account that may push.",
}


def ask(draft: ConfigDraft) -> None:
    if "repos" in draft.tables:
        return
    typer.secho("\nRepository", bold=True)
    typer.echo("Teammates can answer from its code, change it, and open pull requests.")
    while url := _ask("Its clone address or folder (Enter for none)"):
        url = os.path.abspath(os.path.expanduser(url)) if ":" not in url else url
        tables = {name_for(url): _table(url)}
        report.show(findings := _try(draft, tables))
        if any(finding.subject == "Not accepted" for finding in findings):
            continue
        if not (report.any_failed(findings) and typer.confirm("Enter it again? No keeps it as it is.", default=True)):
            (table,) = tables.values()
            if check := _ask("A command that must pass before work is done, such as make test (Enter for none)"):
                table["check"] = check
            draft.tables["repos"] = tables
            return


def name_for(url: str) -> str:
    last = Path(url.rpartition(":")[2]).name.lower().removesuffix(".git")
    return re.sub(r"[^a-z0-9_-]+", "-", last).strip("-_")[:40] or "repo"


def _table(url: str) -> dict[str, str]:
    table = {"url": url}
    if not split_remote(url).hostname:
        return table
    kind: str | None = known_forge(url)
    while not kind:
        answer = _ask("Its forge: github, gitlab, gitea (or Forgejo), or none", default="none").lower()
        answer = answer.replace("forgejo", "gitea")
        kind = answer if answer in (*API_PATHS, "none") else None
    if kind in TOKEN_HINTS:
        typer.echo(TOKEN_HINTS[kind])
    if (kind != "none" or url.startswith("http")) and (token := _ask("Access token (Enter for none)", hidden=True)):
        table |= {"token": token} | ({} if kind in ("none", known_forge(url)) else {"forge": kind})
    if not url.startswith("http") and (key := _ask("Private key file for SSH (Enter for the account's own)")):
        table["ssh_key"] = os.path.abspath(os.path.expanduser(key))
    return table


def _try(draft: ConfigDraft, tables: dict[str, dict[str, str]]) -> list[Finding]:
    try:
        config = draft.config({"repos": tables})
    except Misconfigured as error:
        return [Finding("Not accepted", "failed", str(error).replace(f"{draft.path}: ", ""))]
    return asyncio.run(repos.check(config)) if draft.check_tokens else []


def _ask(question: str, *, hidden: bool = False, default: str = "") -> str:
    answer: str = typer.prompt(question, default=default, hide_input=hidden, show_default=bool(default))
    return answer.strip()
