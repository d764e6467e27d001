"""The operator's runbooks, as agents call them."""

from dataclasses import replace
from functools import partial

from agents.automation.runbooks import compiling, params
from agents.board import NewRequest, Terms, posting, requests
from agents.config.runbooks import RunbookSettings
from agents.tools.tool import Caller, Result, Tool
from agents.tools.workplace import OUTPUT_CHARACTERS
from router.store import Json, Tx
from router.text import clipped


def runbook_tool(name: str, runbook: RunbookSettings) -> Tool:
    return Tool(
        f"runbook_{name}",
        f"Run the operator's runbook and wait for its result. {runbook.description}".strip(),
        params.schema(runbook),
        runbook.least_role,
        transact=partial(_call_runbook, name),
        asks_why=True,
    )


async def _call_runbook(name: str, caller: Caller, tx: Tx, args: Json) -> Result:
    task = caller.own_task
    if ended := await requests.find(tx, task.id, caller.key):
        output = clipped(ended.answer, OUTPUT_CHARACTERS) or "It printed nothing."
        return Result(output, is_error=ended.state != "granted")
    draft = compiling.draft(caller.services.settings, name, args, caller.role)
    steps = [replace(step, spec=replace(step.spec, reason=caller.reason)) for step in draft.steps]
    draft = replace(draft, spec=replace(draft.spec, caller=task.id, reason=caller.reason), steps=steps)
    draft = await posting.delegated(tx, task, posting.at_priority(draft, task.priority))
    called = await posting.post(tx, caller.services.access, caller.poster, draft, root=task.card_id)
    return Result("", waits_for=NewRequest(caller.key, "subtask", f"#{called.id}", Terms(task=called.id)))
