"""Privileged things that the operator has set up: pushing a branch, runbooks and MCP servers."""

from dataclasses import replace
from functools import partial

from agents.automation.runbooks import compiling, params
from agents.board import NewRequest, Terms, posting, requests
from agents.config.host import McpSettings
from agents.config.runbooks import RunbookSettings
from agents.config.settings import ApprovalSettings, matches
from agents.mcp.tools import McpTool
from agents.team import roster
from agents.tools import checks
from agents.tools.approvals import call_as_text
from agents.tools.tool import Arguments, Caller, Result, Tool, tool
from agents.tools.workplace import OUTPUT_CHARACTERS
from router.access import Role
from router.failures import Refused
from router.markdown.quoting import code, fenced
from router.store import Json, Tx
from router.text import clipped


async def _commit_to_push(caller: Caller, args: Arguments) -> NewRequest:
    workplace = caller.workplace
    if workplace.repo is None:
        raise Refused("This task has no repository.")
    changes = await workplace.repo.stage(workplace.folder.ensure(), workplace.branch, caller.own_task.title)
    asked = await requests.of_task(caller.services.db, caller.own_task.id)
    if all(request.spec.commit != changes.commit for request in asked):
        await checks.run_checks(caller)
    passed = checks.CheckResult(checks.checks_of(caller), changes=None, has_repo=False).markdown
    text = (
        f"Push commit {code(changes.commit)} to the branch {code(changes.branch)} of {caller.own_task.work.repo}:\n"
        f"{fenced(changes.summary)}\n{passed}"
    )
    policy = caller.services.settings.approval_of_tool("push_branch") or ApprovalSettings()
    patch = checks.patch_file(changes)
    return NewRequest("", "approval", text.rstrip(), Terms(policy=policy, commit=changes.commit), file=patch)


@tool("change_things", approval=_commit_to_push, harmless=True, asks_why=True)
async def push_branch(caller: Caller, args: Arguments) -> str:
    """Commit your changes and, once a person approves, push the task's branch. Only when asked to push."""
    workplace = caller.workplace
    assert workplace.repo and caller.approved
    await workplace.repo.push(commit := caller.approved.spec.commit, workplace.branch)
    return f"Pushed {commit} to {workplace.branch}."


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


def mcp_tool(found: McpTool, server: McpSettings) -> Tool:
    read_only = matches(found.name, server.read_only)

    async def approval(caller: Caller, args: Json) -> NewRequest | None:
        policy = caller.services.settings.approval_of_tool(found.full_name)
        own = server.no_approval_for.get(roster.original_of(caller.name), ())
        # A run with the viewer role acts on text from outside, so it may change nothing without approval.
        trusted = caller.principal.may("change_things") and matches(found.name, server.no_approval + own)
        if policy is None and (read_only or trusted):
            return None
        terms = Terms(policy=policy or ApprovalSettings())
        return NewRequest("", "approval", call_as_text(found.full_name, args), terms)

    async def act(caller: Caller, args: Json) -> Result:
        return Result(*await caller.services.mcp.call(found, args))

    return Tool(
        found.full_name,
        found.description,
        found.schema,
        Role.viewer,
        act=act,
        harmless=read_only,
        approval=approval,
        outside=not read_only,
        asks_why=not read_only,
    )
