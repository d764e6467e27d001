"""The operator's runbooks, as agents call them."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from agents.automation.runbooks import compiling, params
from agents.board import NewRequest, Task, Terms, completion, posting, requests
from agents.board.posting import TaskDraft
from agents.board.task import children, fetch
from agents.board.transitions import BOARD
from agents.config.runbooks import RunbookSettings
from agents.config.settings import CrewSettings
from agents.tools import delegating
from agents.tools.tool import Caller, Result, Tool
from agents.tools.workplace import OUTPUT_CHARACTERS
from router.failures import Refused
from router.store import Json, Tx
from router.text import clipped

LEAD_WAITS_SECONDS = 60


def runbook_tool(name: str, runbook: RunbookSettings) -> Tool:
    effect = "It changes things, and may wait for an approval." if runbook.has_effects else "It only reads."
    description = f"Run the operator's runbook and wait for its result. {runbook.description} {effect}"
    return _tool(name, runbook, description, transact=partial(_call, name), asks_why=True)


def _tool(name: str, runbook: RunbookSettings, description: str, **body: Any) -> Tool:
    return Tool(f"runbook_{name}", description, params.schema(runbook), runbook.least_role, applies_rules=True, **body)


def for_the_lead(settings: CrewSettings, name: str) -> Tool:
    """The lead reads the output of a look-up. Any other runbook goes on the board, since it may have to wait."""
    runbook = settings.all_runbooks[name]
    tool = partial(_tool, name, runbook)
    if _is_look_up(settings, name):
        how = f"Run the operator's runbook and read its output. It is stopped after {LEAD_WAITS_SECONDS} s."
        return tool(f"{how} {runbook.description}", act=partial(_look_up, name), harmless=True)
    how = "Start the operator's runbook. Its card, any approval and its result go to the thread, and your turn ends."
    return tool(f"{how} {runbook.description}", transact=partial(_start, name), ends_turn=True, asks_why=True)


def _is_look_up(settings: CrewSettings, name: str) -> bool:
    runbook = settings.all_runbooks[name]
    only_commands = all(step.command for step in runbook.steps) and name != "cost_report"  # That one sends files.
    return only_commands and not runbook.has_effects and not settings.approval_of_runbook(name)


def _draft(name: str, caller: Caller, args: Json) -> TaskDraft:
    settings = caller.services.settings
    draft = compiling.draft(settings, name, args, caller.principal)
    steps = [replace(step, spec=replace(step.spec, reason=caller.reason)) for step in draft.steps]
    spec = replace(draft.spec, reason=caller.reason)
    if _is_look_up(settings, name):
        spec = replace(spec, is_look_up=True, report="quiet")
    return replace(draft, spec=spec, steps=steps)


async def _call(name: str, caller: Caller, tx: Tx, args: Json) -> Result:
    task = caller.own_task
    if ended := await requests.find(tx, task.id, caller.key):
        approvals = await _approvals_of(tx, ended.spec.task) if ended.spec.task else []
        return _output("\n".join([ended.answer, *approvals]), ended.state == "granted")
    draft = _draft(name, caller, args)
    draft = posting.at_priority(replace(draft, spec=replace(draft.spec, caller=task.id)), task.priority)
    draft = await posting.delegated(tx, task, draft)
    called = await posting.post(tx, caller.services.access, caller.poster, draft, root=task.card_id)
    return Result("", waits_for=NewRequest(caller.key, "subtask", f"#{called.id}", Terms(task=called.id)))


async def _approvals_of(tx: Tx, run_id: int) -> list[str]:
    """Who approved the runbook or its steps, so that the teammate can say so."""
    ids = [run_id, *(step.id for step in await children(tx, run_id) if not step.spec.does_work)]
    asked = [request for number in ids for request in await requests.of_task(tx, number)]
    return [f"[{each.answer}]" for each in asked if (each.kind, each.state) == ("approval", "granted")]


async def _start(name: str, caller: Caller, tx: Tx, args: Json) -> str:
    return f"Started as #{(await delegating.post(caller, tx, _draft(name, caller, args))).id}."


async def _look_up(name: str, caller: Caller, args: Json) -> Result:
    db = caller.services.db
    async with caller.transaction() as tx:
        posted = await posting.post(tx, caller.services.access, caller.poster, _draft(name, caller, args))

    async def ended() -> Task | None:
        return task if (task := await fetch(db, posted.id)).finished else None

    with suppress(TimeoutError):
        task = await asyncio.wait_for(db.signals.until(ended, BOARD), LEAD_WAITS_SECONDS)
        return _output(task.result, task.state == "completed")
    async with caller.transaction() as tx:
        if not (task := await fetch(tx, posted.id)).finished:
            await completion.cancel(tx, task, "The lead could not wait for it.", announce=False)
    raise Refused(f"It took over {LEAD_WAITS_SECONDS} s, and was stopped. People can start it with the run command.")


def _output(text: str, succeeded: bool) -> Result:
    return Result(clipped(text, OUTPUT_CHARACTERS) or "It printed nothing.", is_error=not succeeded)
