"""Turning a runbook into ordinary board tasks."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from agents.automation.runbooks import params
from agents.board import Principal
from agents.board.kinds import AgentSpec, ApprovalSpec, CommandSpec, PlanSpec, QuestionSpec, Spec
from agents.board.permissions import allows, check_runbook
from agents.board.posting import TaskDraft
from agents.board.task import Task, children
from agents.config.runbooks import PLACEHOLDER, CommandSettings, RunbookSettings, StepSettings
from agents.config.settings import ApprovalSettings, CrewSettings
from agents.team import roster
from router.failures import Refused
from router.markdown.quoting import fenced, literal
from router.store import Reader
from router.text import clipped, did_you_mean

OUTPUT_IN_TEXT = 8000


def open_to(settings: CrewSettings, principal: Principal) -> dict[str, RunbookSettings]:
    return {name: runbook for name, runbook in settings.all_runbooks.items() if principal.may_use(runbook.spaces)}


def find(settings: CrewSettings, name: str, principal: Principal) -> RunbookSettings:
    if name not in (known := open_to(settings, principal)):
        raise Refused(f"There is no runbook {name} here.{did_you_mean(name, known)} `/run` lists them.")
    return known[name]


def draft(settings: CrewSettings, name: str, given: Mapping[str, object], principal: Principal) -> TaskDraft:
    runbook, role = find(settings, name, principal), principal.role
    check_runbook(role, name, runbook)
    values = params.checked(runbook, given)
    title = " ".join([name, *(f"{key}={shlex.quote(value)}" for key, value in values.items())])
    spec = PlanSpec() if runbook.steps else _command(runbook, "")
    spec = replace(spec, runbook=name, params=values, report=runbook.report)
    # Work for the viewer role is read-only, so a runbook that changes something needs approval.
    fallback = ApprovalSettings() if runbook.has_effects and not allows(role, "change_things") else None
    if policy := settings.approval_of_runbook(name) or fallback:
        spec = replace(spec, policy=policy, gate=_approval_text(name, runbook, values))
    steps = [_step(settings, runbook, spec, step) for step in runbook.steps]
    exclusive = name if runbook.one_at_a_time else None
    return TaskDraft(title, spec, exclusive=exclusive, steps=steps)


def has_a_teammate(draft: TaskDraft) -> bool:
    return any(isinstance(part.spec, AgentSpec) for part in (draft, *draft.steps))


def with_inputs(draft: TaskDraft, files: Sequence[int], evidence: str = "") -> TaskDraft:
    """Give what came with a message to each part of the work that a teammate does."""
    if isinstance(draft.spec, AgentSpec):
        return replace(draft, files=files, spec=replace(draft.spec, evidence=evidence))
    return replace(draft, steps=[with_inputs(step, files, evidence) for step in draft.steps])


def policy_of(settings: CrewSettings, approval: StepSettings) -> ApprovalSettings:
    return settings.approvals.get(approval.policy, ApprovalSettings())


def _command(runbook: RunbookSettings, step_name: str) -> CommandSpec:
    if (command := runbook.command_of(step_name)) is None:
        return CommandSpec()
    return CommandSpec(argv=command.command, cwd=str(command.cwd or ""), variables=command.variables)


def changed_since(posted: CommandSpec, command: CommandSettings) -> str:
    """Which of the command's keys differs from when it was posted, if any."""
    if command.command != posted.argv:
        return "`command`"
    if not posted.variables:
        return ""
    if command.variables != posted.variables:
        return "`env` or `secrets`"
    # The command line may have reached the config by another path than the service did.
    then, now = (path and os.path.realpath(path) for path in (posted.cwd, command.cwd or ""))
    return "" if then == now else "`cwd`"


def _step(settings: CrewSettings, runbook: RunbookSettings, plan: Spec, step: StepSettings) -> TaskDraft:
    specs = {
        "command": _command(runbook, step.name),
        "agent": AgentSpec(repo=step.repo, check=step.check),
        "question": QuestionSpec(choices=step.choices),
        "approval": ApprovalSpec(policy=policy_of(settings, step)),
    }
    spec = replace(specs[step.kind], runbook=plan.runbook, params=plan.params, label=step.name, when=step.when)
    route = roster.pin_to(roster.as_tag(step.to)) if step.to else ""
    return TaskDraft(step.text or step.name, spec, step.name, route=route, needs=runbook.needs[step.name])


def _approval_text(name: str, runbook: RunbookSettings, values: Mapping[str, str]) -> str:
    def shown(argv: Sequence[str]) -> str:
        return shlex.join(_fill(word, values) for word in argv)

    lines = [shown(runbook.command)] if runbook.command else []
    for step in runbook.steps:
        when = "" if step.when == "success" else f" ({step.when})"
        what = shown(step.command) or f"{step.kind}: {_fill(step.text, values)}"
        lines.append(f"{step.name}{when}: {what}")
    listed = "\n".join(lines) or name
    return f"Run the runbook {literal(name)}:\n{fenced(listed)}"


def _fill(template: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a value that looks like a placeholder stays as it is."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


async def steps_named_in(db: Reader, task: Task, templates: Sequence[str]) -> dict[str, Task]:
    """The sibling steps that the templates refer to, keyed by placeholder name."""
    used = {name for template in templates for name in PLACEHOLDER.findall(template) if name.startswith("steps.")}
    siblings = await children(db, task.parent_id) if used and task.parent_id else []
    return {name: step for step in siblings if (name := f"steps.{step.spec.label}") in used}


async def _outputs(db: Reader, task: Task, templates: Sequence[str]) -> dict[str, str]:
    steps = await steps_named_in(db, task, templates)
    return {name: "" if step.skip else step.result.strip() for name, step in steps.items()}


async def text_for_people(db: Reader, task: Task) -> str:
    outputs = await _outputs(db, task, [task.text])
    values = task.spec.params | {name: clipped(output, OUTPUT_IN_TEXT) for name, output in outputs.items()}
    return _fill(task.text, {name: literal(value) for name, value in values.items()})


def text_for_a_teammate(task: Task, steps: Mapping[str, Task]) -> str:
    """Outputs are shown separately, as untrusted, so that a log line cannot pass for the operator's instruction."""
    pointers = {name: f"[the result of #{step.id}, above]" for name, step in steps.items()}
    return _fill(task.text, task.spec.params | pointers)


async def fill_argv(db: Reader, task: Task, argv: Sequence[str]) -> list[str]:
    outputs = await _outputs(db, task, argv)
    for name, output in outputs.items():
        params.check_plain(f"To be an argument, {{{name}}}", output)
        if "\N{REPLACEMENT CHARACTER}" in output:
            raise Refused(f"Not run: {{{name}}} is not UTF-8 text, so the argument would be altered.")
        # Without its last part, a path such as `/srv/releases/{steps.old}` means the whole folder.
        if not output and any(f"/{{{name}}}" in word or f"{{{name}}}/" in word for word in argv):
            raise Refused(f"Not run: {{{name}}} is empty, and is part of a path.")
    return [_fill(word, task.spec.params | outputs) for word in argv]
