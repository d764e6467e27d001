"""Listing and starting runbooks."""

import re
from dataclasses import replace

from agents.automation.runbooks import compiling, params
from agents.board import Principal, posting
from agents.board.permissions import may_run
from agents.config.runbooks import RunbookSettings
from agents.config.settings import CrewSettings
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged
from bot.commands.tasks import posted
from router.access import mentions
from router.failures import Refused
from router.markdown.quoting import code, literal
from router.platforms.protocol import Option

RUN_OPTIONS = (Option("runbook", "Its name", "runbook"), Option("arguments", "Such as env=staging"))


def invocation(call: Call, text: str) -> tuple[str, dict[str, str]]:
    """A runbook's name and its checked arguments, given by name or in order."""
    name, rest = parsing.first_word(text)
    runbook = compiling.find(call.config, name := name.lower(), call.principal)
    try:
        typed = _arguments(rest)
        by_lower_case = {key.lower(): key for key in runbook.params}
        given = {by_lower_case.get(key.lower(), key): value for key, value in typed if key}
        unnamed, free = [value for key, value in typed if not key], [key for key in runbook.params if key not in given]
        if len(unnamed) > len(free) or len(given) + len(unnamed) < len(typed):
            raise Refused("There are too many arguments. Put quotes round a value that has spaces.")
        return name, params.checked(runbook, given | dict(zip(free, unnamed, strict=False)))
    except Refused as refusal:
        raise Refused(f"{literal(str(refusal))}\nUsage: {code(params.usage(name, runbook))}") from None


def _arguments(text: str) -> list[tuple[str, str]]:
    """A mention gets its name only after the splitting, since its owner could have put `env=prod` in that name."""
    names = {f"@({account})": f"@{name}" for name, account in mentions.MENTION.findall(text)}
    return [
        (key, re.sub(r"@\([^()]+\)", lambda found: names.get(found[0], found[0]), value))
        for key, value in parsing.words(mentions.MENTION.sub(r"@(\2)", text))
    ]


def runnable(settings: CrewSettings, principal: Principal) -> list[tuple[str, RunbookSettings]]:
    return [
        (name, each) for name, each in compiling.open_to(settings, principal).items() if may_run(principal.role, each)
    ]


@command("[NAME [ARGS]]", "ask_for_work", *RUN_OPTIONS)
async def run(call: Call) -> Answer:
    """Run a runbook, or list them."""
    page, rest = parsing.page_of(call.text)
    if not rest:
        lines = [
            f"{code(params.usage(name, runbook))} {literal(runbook.description)}"
            for name, runbook in runnable(call.config, call.principal)
        ]
        return paged("/run", page, lines[page * PAGE :], "There are no runbooks.", "asker")
    draft = compiling.draft(call.config, *invocation(call, call.text), call.principal)
    task = await posting.post(call.tx, call.access, call.poster, compiling.with_inputs(draft, call.files))
    return replace(await posted(call, task), only_typed=not compiling.has_a_teammate(draft))
