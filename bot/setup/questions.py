"""The questions of `crewline init`."""

import json
import re
from collections.abc import Callable, Mapping

import typer

from bot.config.schema import CHAT_PLATFORMS
from bot.platforms.adapters import TITLES
from bot.platforms.slack.manifest import manifest
from bot.setup import repo_questions, report
from bot.setup.draft import ConfigDraft
from router.platforms.protocol import Finding
from router.text import did_you_mean

NOT_SECRET = ("phone_number_id", "base_url")
ADMIN_IDS = {
    "slack": "Your member ID (in your profile: Copy member ID)",
    "telegram": "Your numeric user id",
    "discord": "Your user id (in Developer Mode: Copy User ID)",
    "whatsapp": "Your own phone number, with its country code",
}


def interview(draft: ConfigDraft) -> None:
    typer.echo(f"This writes {draft.path}.\nTokens are hidden as you paste them. Ctrl-C leaves without writing.")
    _heading("Model")
    _model(draft)
    _heading("Platforms")
    chosen = _choose_platforms([name for name in CHAT_PLATFORMS if name in draft.tables])
    for name in CHAT_PLATFORMS:
        if name not in chosen:
            draft.tables.pop(name, None)
    for name in chosen:
        _heading(TITLES[name])
        {"slack": _slack, "telegram": _telegram, "discord": _discord, "whatsapp": _whatsapp}[name](draft)
        _admins(draft, name)
    repo_questions.ask(draft)
    if "web" not in draft.tables:
        _heading("Dashboard")
        if typer.confirm("Serve the dashboard, to this machine only?", default=True):
            draft.tables["web"] = {}


def slack_manifest(user_groups: bool = False) -> str:
    """One line for each section, so that it fits on a screen."""
    sections = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in manifest(user_groups).items())
    return "{\n" + ",\n".join(sections) + "\n}"


def _heading(title: str) -> None:
    typer.secho(f"\n{title}", bold=True)


def _ask(question: str, *, hidden: bool = False, default: str | None = None) -> str:
    answer: str = typer.prompt(question, default=default, hide_input=hidden, show_default=bool(default))
    return answer.strip()


def _ask_until_valid(
    draft: ConfigDraft, table: str, questions: Mapping[str, str], check: Callable[[], list[Finding]] | None = None
) -> None:
    """Ask for the missing keys, then for all of them again while the token check (the first finding) fails."""
    values = draft.tables.setdefault(table, {})
    asking = [key for key in questions if key not in values]
    while True:
        for key in asking:
            values[key] = _ask(questions[key], hidden=key not in NOT_SECRET)
        report.show(findings := check() if check else draft.check(table))
        if not _should_ask_again(findings):
            return
        asking = list(questions)


def _should_ask_again(findings: list[Finding]) -> bool:
    if not report.any_failed(findings[:1]):
        return False
    return findings[0].subject == "Not accepted" or typer.confirm("Enter it again? No keeps it as it is.", default=True)


def _model(draft: ConfigDraft) -> None:
    values = draft.tables.setdefault("model", {})
    asking = "api_key" not in values and "provider" not in values
    while True:
        if asking:
            values.pop("api_key", None)
            if key := _ask("Anthropic API key (Enter for none)", hidden=True, default=""):
                values["api_key"] = key
        report.show(findings := draft.check("model"))
        if not (asking := _should_ask_again(findings)):
            break
    if values.keys().isdisjoint(("api_key", "base_url", "provider")):
        typer.echo("Runbooks work without a model. For a local one, set base_url under [model] later.")
    elif "api_key" in values and "web_search" not in values and values.get("provider") != "bedrock":
        typer.echo("The model can search the web, for 1 cent a search. Its queries then go to a search engine.")
        if typer.confirm("Let it search the web?", default=False):
            values["web_search"] = True


def _choose_platforms(known: list[str]) -> list[str]:
    while True:
        answer = _ask(f"Which of {', '.join(CHAT_PLATFORMS)}?", default=", ".join(known) or "none").lower()
        names = [word for word in re.findall(r"\w+", answer) if word not in ("none", "and")]
        if not (unknown := [name for name in names if name not in CHAT_PLATFORMS]):
            return list(dict.fromkeys(names))
        typer.echo(f"That is not one of them.{did_you_mean(unknown[0], CHAT_PLATFORMS)}")


def _slack(draft: ConfigDraft) -> None:
    values = draft.tables.setdefault("slack", {})
    if "bot_token" not in values:
        typer.echo("At https://api.slack.com/apps choose Create New App > From a manifest, and paste this:\n")
        typer.echo(slack_manifest("allow_groups" in values))
        typer.echo("\nThen install the app, under OAuth & Permissions.")

    def check(key: str, wanted: bool) -> list[Finding]:
        findings = draft.check("slack", app_token="xapp-not-yet-given")
        return [found for found in findings if found.subject == "Not accepted" or (key in found.subject) == wanted]

    _ask_until_valid(draft, "slack", {"bot_token": "Bot token (xoxb-…)"}, lambda: check("app_token", False))
    if "app_token" not in values:
        typer.echo("Under Basic Information > App-Level Tokens, generate one with the scope connections:write.")
    _ask_until_valid(draft, "slack", {"app_token": "App-level token (xapp-…)"}, lambda: check("app_token", True))


def _telegram(draft: ConfigDraft) -> None:
    typer.echo("Send /newbot to https://t.me/BotFather, and copy the token.")
    _ask_until_valid(draft, "telegram", {"token": "Bot token"})


def _discord(draft: ConfigDraft) -> None:
    typer.echo("Create an application at https://discord.com/developers/applications.")
    typer.echo("On its Bot page, switch on Message Content Intent, choose Reset Token, and copy the token.")
    _ask_until_valid(draft, "discord", {"token": "Bot token"})


def _whatsapp(draft: ConfigDraft) -> None:
    typer.echo("Create an app with the WhatsApp product at https://developers.facebook.com/apps.")
    questions = {"phone_number_id": "Phone number ID", "token": "Access token", "app_secret": "App secret"}
    _ask_until_valid(draft, "whatsapp", questions, lambda: draft.check("whatsapp", verify_token="not-yet-made"))


def _admins(draft: ConfigDraft, name: str) -> None:
    values = draft.tables[name]
    while "admins" not in values and (answer := _ask(f"{ADMIN_IDS[name]}, or Enter to pair later", default="")):
        if not re.fullmatch(r"[\d\s()+.,-]+" if name == "whatsapp" else r"[A-Z\d ,]+", answer):
            typer.echo("That is not an id. Press Enter to skip it: `crewline run` then prints a code to send the bot.")
        else:
            values["admins"] = re.split(r"\s*,\s*" if name == "whatsapp" else r"[\s,]+", answer.rstrip(","))
