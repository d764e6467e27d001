"""Privileged things that the operator has set up: pushing a branch, runbooks and MCP servers."""

from dataclasses import replace
from functools import partial

import orjson

from agents.board import posting, requests
from agents.board.requests import Need
from agents.mcp_servers import McpTool
from agents.runbooks import compiling, params
from agents.runbooks.settings import RunbookSettings
from agents.settings import ApprovalSettings, matches
from agents.tools.tool import Arguments, Caller, Result, Tool, tool
from agents.workspace.repos import Changes
from router import files
from router.access import Role
from router.codec import Json
from router.errors import Refused
from router.markdown.quoting import code, fenced
from router.messages import File
from router.store.database import Tx


def call_as_text(name: str, arguments: Json) -> str:
    """A call in full, as an approver sees it."""
    if list(arguments) == ["command"] and isinstance(arguments["command"], str):
        return f"Call {code(name)} with:\n{fenced(arguments['command'])}"
    return f"Call {code(name)} with:\n{fenced(orjson.dumps(arguments, option=orjson.OPT_INDENT_2).decode(), 'json')}"


def patch_file(changes: Changes) -> File:
    return File(f"{changes.commit[:12]}.patch", "text/x-diff", changes.patch[: files.MAX_BYTES])


async def _commit_to_push(caller: Caller, args: Arguments) -> Need:
    place = caller.place
    if place.repo is None:
        raise Refused("This task has no repository.")
    changes = await place.repo.stage(place.folder.ensure(), place.branch, caller.own_task.title)
    text = (
        f"Push commit {code(changes.commit)} to the branch {code(changes.branch)} of {caller.own_task.spec.repo}:\n"
        f"{fenced(changes.summary)}"
    )
    policy = caller.kit.settings.approval_of_tool("push_branch") or ApprovalSettings()
    return Need("", "approval", text, policy=policy, extra={"commit": changes.commit}, file=patch_file(changes))


@tool(Role.member, approval=_commit_to_push, harmless=True)
async def push_branch(caller: Caller, args: Arguments) -> str:
    """Commit your changes and, once a person approves, push the task's branch. Only when asked to push."""
    place = caller.place
    assert place.repo and caller.approved
    await place.repo.push(commit := caller.approved.spec["commit"], place.branch)
    return f"Pushed {commit} to {place.branch}."


def runbook_tool(name: str, runbook: RunbookSettings) -> Tool:
    return Tool(
        f"runbook_{name}",
        f"Run the operator's runbook and wait for its result. {runbook.description}".strip(),
        params.schema(runbook),
        Role[runbook.role],
        transact=partial(_call_runbook, name),
        approval=_approved_on_its_own_task,
    )


async def _approved_on_its_own_task(caller: Caller, args: Json) -> None:
    """A runbook asks for its approval itself, however it is started."""


async def _call_runbook(name: str, caller: Caller, tx: Tx, args: Json) -> Result:
    task = caller.own_task
    if ended := await requests.find(tx, task.id, caller.key):
        return Result(ended.answer or "It printed nothing.", is_error=ended.state != "granted")
    draft = compiling.draft(caller.kit.settings, name, args, caller.role)
    draft = posting.at_priority(replace(draft, spec=replace(draft.spec, caller=task.id)), task.priority)
    called = await posting.post(tx, caller.poster, await posting.delegated(tx, task, draft), root=task.card_id)
    return Result("", waits_for=Need(caller.key, "subtask", f"#{called.id}", extra={"task": called.id}))


def mcp_tool(found: McpTool) -> Tool:
    async def approval(caller: Caller, args: Json) -> Need | None:
        settings = caller.kit.settings
        policy = settings.approval_of_tool(found.full_name)
        if policy is None and matches(found.name, settings.mcp[found.server].no_approval):
            return None
        return Need("", "approval", call_as_text(found.full_name, args), policy=policy or ApprovalSettings())

    async def act(caller: Caller, args: Json) -> Result:
        return Result(*await caller.kit.mcp.call(found, args))

    return Tool(found.full_name, found.description, found.schema, Role.viewer, act=act, approval=approval)
