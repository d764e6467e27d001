"""`crewline init`: from answers, or from flags and the environment, to a checked config file."""

import secrets
import shlex
from collections.abc import Iterator
from contextlib import suppress

from bot.config import loading
from bot.config.schema import CHAT_PLATFORMS, Config
from bot.platforms.discord.invite import invite_link
from bot.setup import questions, report
from bot.setup.draft import ConfigDraft
from router.failures import Misconfigured, Refused

GENERATED = {"web": "token", "whatsapp": "verify_token"}


def set_up(draft: ConfigDraft, *, ask: bool) -> None:
    if ask:
        _check_given_settings(draft)
        questions.interview(draft)
    for table, key in GENERATED.items():
        if table in draft.tables:
            draft.tables[table].setdefault(key, secrets.token_urlsafe(32))
    if not ask:
        _check_tokens(draft)
    config = draft.write()
    print(f"\nWrote {draft.path}, which only you can read.", *_next_steps(draft, config), sep="\n")


def _check_given_settings(draft: ConfigDraft) -> None:
    """Report a mistake in `--set` before asking any questions."""
    try:
        draft.config()
    except Misconfigured as error:
        if faults := [fault for fault in str(error).splitlines() if loading.MISSING not in fault]:
            raise Misconfigured("\n".join(faults)) from None


def _check_tokens(draft: ConfigDraft) -> None:
    draft.config()
    checks = [draft.check(table) for table in ("model", *CHAT_PLATFORMS) if table in draft.tables]
    report.show(finding for findings in checks for finding in findings)
    # Only token failures block the config. Other checks can fail just because a new bot is in no server yet.
    tokens = (found for findings in checks for found in findings if found is findings[0] or "token" in found.subject)
    if report.any_failed(tokens):
        raise Refused("Nothing was written. Mend what failed, or pass --no-check.")


def _next_steps(draft: ConfigDraft, config: Config) -> Iterator[str]:
    if config.discord:
        with suppress(Misconfigured):  # A token of the wrong shape has been reported, or was kept on purpose.
            yield f"Invite the bot to your Discord server: {invite_link(config.discord.token.get_secret_value())}"
    if config.slack:
        yield "In Slack, /invite @crewline to each channel that it should work in."
    if config.whatsapp:
        yield f"Point WhatsApp's webhook, through your HTTPS proxy, at port {config.whatsapp.port}."
        yield "Its verify token is verify_token in that file."
    if config.web:
        yield f"The dashboard will be at http://{config.web.host}:{config.web.port}. Its token is in that file."
    option = "" if loading.find(None) == draft.path else f" --config {shlex.quote(str(draft.path))}"
    yield "\nNext:"
    yield f"  crewline doctor{option}  # check everything"
    yield f"  crewline chat{option}    # try it in this terminal"
    yield f"  crewline run{option}     # run the service"
