"""What an approver is shown of a call: all of it, with nothing hidden."""

import re

import orjson

from agents.board import NewRequest, Terms
from agents.config.settings import ApprovalSettings, CrewSettings
from agents.tools.tool import Caller
from router.markdown.quoting import code, fenced
from router.store import Json
from router.store.restoring import Restore
from router.text import moment

UNUSUAL = re.compile(r"[^\t\n -~]")


def call_as_text(name: str, arguments: Json) -> str:
    if list(arguments) == ["command"] and isinstance(arguments["command"], str):
        return f"Call {code(name)} with:\n{in_full(arguments['command'])}"
    return f"Call {code(name)} with:\n{in_full(orjson.dumps(arguments, option=orjson.OPT_INDENT_2).decode(), 'json')}"


def host_command_request(caller: Caller, command: str, key: str = "") -> NewRequest:
    text = f"Run this on the host, with **no sandbox**:\n{in_full(command, 'bash')}"
    named = caller.services.settings.approval_of_tool("bash")
    # A policy may require more admins, but may not let a lower role approve.
    policy = named if named and named.approvers == ("admin",) else ApprovalSettings()
    return NewRequest(key, "approval", text, Terms(policy=policy))


def after_restore(restore: Restore, settings: CrewSettings) -> str:
    return (
        f"The database was restored from a backup on {moment(restore.at, settings.team.timezone)}, after this work was "
        "asked for. **It may have been done already.**"
    )


def in_full(text: str, language: str = "") -> str:
    """Invisible characters are spelt out, since they can make text read as something that it is not."""
    return fenced(UNUSUAL.sub(_spelt_out, text), language)


def _spelt_out(character: re.Match[str]) -> str:
    return character[0] if character[0].isprintable() else ascii(character[0]).strip("'")
