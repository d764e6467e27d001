"""Saving a skill. It goes on the board as a task of its own, and takes effect once an admin has approved it."""

import difflib
import hashlib
from typing import Literal

from pydantic import Field

from agents.board import NewRequest, Request, Task, Terms, completion, requests
from agents.board.kinds import SkillSpec
from agents.board.posting import TaskDraft
from agents.board.task import held
from agents.config.settings import ApprovalSettings
from agents.knowledge import skills
from agents.knowledge.skill_format import MAX_DESCRIPTION, MAX_NAME, Skill, as_name
from agents.services import Services
from agents.tools import delegating
from agents.tools.approvals import in_full
from agents.tools.tool import Arguments, Caller, Result, tool
from router.access import Role, audit, names
from router.failures import Refused
from router.markdown.quoting import code
from router.messages import OPERATOR
from router.store import Reader, Tx
from router.text import one_line, redact

WAITING_HERE = """
    SELECT count(*) FROM tasks
    WHERE space = :space AND kind <> 'message' AND state IN ('pending', 'in_progress', 'waiting') AND kind = 'skill'
"""
MAX_WAITING = 10


class Save(Arguments):
    name: str = Field(max_length=MAX_NAME, description="Lower-case words with hyphens. A skill's own name changes it")
    description: str = Field(min_length=1, max_length=MAX_DESCRIPTION, description="What it does, and when to use it")
    body: str = Field(min_length=1, max_length=skills.MAX_BODY, description="The whole procedure, in Markdown")
    scope: Literal["space", "team"] | None = Field(
        None, description="Only this chat's space, or every chat of the team. Unset: as it is now, or else this space"
    )


@tool("change_things", who="both", asks_why=True, ends_turn=True, applies_rules=True)
async def save_skill(caller: Caller, tx: Tx, args: Save) -> str | Result:
    """Keep a procedure that someone asks you to remember, for every teammate to follow. It takes effect once an admin
    approves its text, which they are asked in this thread. Load a skill before you change it, and prefer changing one
    to adding a similar one."""
    if caller.task and (decided := await requests.find(tx, caller.task.id, caller.key)):
        return Result(decided.answer, is_error=decided.state != "granted")
    name, space = as_name(args.name), caller.origin.space
    description, body = one_line(redact(args.description), MAX_DESCRIPTION), redact(args.body.strip())
    if not (name and description and body):
        raise Refused("A skill needs a name of letters or digits, a description and a body.")
    existing = skills.by_name(await skills.in_use(tx, space, name)).get(name)
    scope = args.scope or (existing.kind if existing else "space")
    if existing and (existing.kind, existing.description, existing.body) == (scope, description, body):
        raise Refused(f"The skill {name} says exactly that already.")
    await skills.check_room(tx, "" if scope == "team" else space, name)
    if await tx.value(WAITING_HERE, space=space) >= MAX_WAITING:
        raise Refused(f"{MAX_WAITING} skills wait for an admin here already. Those must be decided first.")
    spec = SkillSpec(
        name=name,
        description=description,
        for_team=scope == "team",
        author=caller.name,
        reason=caller.reason,
        caller=caller.task.id if caller.task else None,
    )
    posted = await delegating.post(caller, tx, TaskDraft(body, spec, f"Save the skill {name}"))
    if caller.task:
        return Result("", waits_for=NewRequest(caller.key, "subtask", f"#{posted.id}", Terms(task=posted.id)))
    return f"It waits for an admin's approval as #{posted.id}, and is not in use until then."


async def save_once_approved(services: Services, claimed: Task) -> None:
    """The work of a task that saves a skill. Raises `Waiting` until an admin has decided."""
    async with services.db.transaction(claimed.space) as tx:
        task = await held(tx, claimed)
        spec = task.spec
        assert isinstance(spec, SkillSpec)
        request = await _decision(services, tx, task, spec)
        if request.state != "granted":
            return await completion.end(tx, task, "cancelled", f"The skill {spec.name} was not saved. {request.answer}")
        space, approver = "" if spec.for_team else task.space, request.approvers[-1]
        people = {"author": task.origin.label, "approver": (await names.of(tx, services.access, [approver]))[approver]}
        version = await skills.save(tx, space, spec.name, description=spec.description, body=task.text, **people)
        result = f"Saved version {version} of the skill {spec.name}, for {_whom(spec)}."
        await audit.record(tx, approver, "saved a skill", task.space, result, task.id)
        return await completion.end(tx, task, "completed", result)


async def _decision(services: Services, db: Reader, task: Task, spec: SkillSpec) -> Request:
    """An `[approvals]` rule decides who is asked. If no admin was among those who approved, one is asked as well."""
    attempt = f"skill:{task.generation}:"
    for earlier in await requests.of_task(db, task.id):
        if earlier.key.startswith(attempt) and earlier.state in ("denied", "expired"):
            return earlier
    text = await _for_the_approver(services, db, task, spec)
    # If the skill has changed since it was approved, so has this text, and the approvers are asked again.
    key = attempt + hashlib.sha256(text.encode()).hexdigest()
    if rule := services.settings.approval_of_tool(save_skill.name):
        by_rule = NewRequest(f"{key}:rule", "approval", text, Terms(policy=rule), spec.reason)
        request = await requests.require(db, task, by_rule)
        roles = [await services.access.role(db, person) for person in request.approvers]
        if Role.admin in roles or OPERATOR in request.approvers:
            return request
    by_admin = NewRequest(key, "approval", text, Terms(policy=ApprovalSettings()), spec.reason)
    return await requests.require(db, task, by_admin)


def _whom(spec: SkillSpec) -> str:
    return "the whole team" if spec.for_team else "this space"


async def _for_the_approver(services: Services, db: Reader, task: Task, spec: SkillSpec) -> str:
    same_name = [*await skills.in_use(db, task.space, spec.name)]
    same_name += [skill for skill in services.skills.found.skills if skill.name == spec.name]
    old = next((skill for skill in same_name if skill.kind == ("team" if spec.for_team else "space")), None)
    new = _as_lines(Skill(spec.name, spec.description, task.text, "space"))
    whom = "**the whole team**, in every chat" if spec.for_team else "this space"
    if old:
        changes = "\n".join(list(difflib.unified_diff(_as_lines(old), new, lineterm=""))[2:]) or "(no change)"
        return f"Change version {old.version} of the skill {code(spec.name)}, for {whom}:\n{in_full(changes, 'diff')}"
    sentences = [f"Add the skill {code(spec.name)}, for {whom}.", *map(_what_becomes_of, same_name)]
    shown = in_full("\n".join(new))
    return f"{' '.join(sentences)} Agents will follow it as an instruction:\n{shown}"


def _what_becomes_of(namesake: Skill) -> str:
    if namesake.kind == "space":
        return "This space keeps its own skill of that name."
    return f"It takes the place of the one from {namesake.source}."


def _as_lines(skill: Skill) -> list[str]:
    return [skill.description, "", *skill.body.split("\n")]
