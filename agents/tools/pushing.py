"""Pushing a task's branch."""

from agents.board import NewRequest, Terms, requests
from agents.config.settings import ApprovalSettings
from agents.tools import checks
from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.markdown.quoting import code, fenced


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


@tool(
    "change_things",
    approval=_commit_to_push,
    harmless=True,
    asks_why=True,
    offered=lambda caller: bool(caller.own_task.work.repo),
)
async def push_branch(caller: Caller, args: Arguments) -> str:
    """Commit your changes and, once a person approves, push the task's branch. Only when asked to push."""
    workplace = caller.workplace
    assert workplace.repo and caller.approved
    await workplace.repo.push(commit := caller.approved.spec.commit, workplace.branch)
    return f"Pushed {commit} to {workplace.branch}."
