"""A runbook's command, question or approval. It is claimed like any task, but needs no teammate or model."""

import os
import shlex
from collections.abc import Sequence
from typing import Any

from agents.automation.runbooks import compiling
from agents.automation.runbooks.built_in import BUILT_IN
from agents.board import Principal, asking, completion, handover, notices, requests, stopping
from agents.board.kinds import OUTPUT_CHARACTERS, CommandSpec, QuestionSpec, SkillSpec
from agents.board.permissions import may_run
from agents.board.requests import NewRequest, Terms, Waiting
from agents.board.task import Task, fetch, held
from agents.config.runbooks import CommandSettings, RunbookSettings
from agents.model.transcript import Transcript
from agents.reports import live_output
from agents.sandbox.process import run_process
from agents.services import Services
from agents.tools import teaching
from agents.tools.approvals import after_restore
from agents.tools.folder import keep_output
from router.access import Role, audit
from router.failures import Refused
from router.inbox import files
from router.markdown.quoting import fenced, literal
from router.messages import File
from router.store import restoring
from router.text import clipped, one_line
from router.text.large import off_the_loop
from router.text.redaction import redact_output

INHERITED = ("PATH", "HOME", "LANG", "TZ", "USER", "XDG_RUNTIME_DIR")
RESULT_CHARACTERS = 100_000
AGAIN, DONE, GIVE_UP = "Run it again", "It is done", "Give up"
INTERRUPTED = "This command was interrupted. It may or may not have taken effect, and may even be running still:"
STOPPED = "It may have taken effect in part, and what it started on another machine may be running still."


class StepRun:
    def __init__(self, services: Services, task: Task) -> None:
        self._services, self._task, self._db = services, task, services.db

    @property
    def _runbook(self) -> RunbookSettings:
        task = self._task
        return compiling.find(self._services.settings, task.spec.runbook, Principal(task.origin, Role.viewer))

    async def work(self) -> None:
        try:
            if isinstance(spec := self._task.spec, SkillSpec):
                await teaching.save_once_approved(self._services, self._task)
            else:
                await (self._command(spec) if isinstance(spec, CommandSpec) else self._ask())
        except Waiting as waiting:
            async with self._db.transaction(self._task.space) as tx:
                await asking.wait(tx, self._services.access, await held(tx, self._task), waiting.new_request)
        except Refused as refusal:
            await self._end(False, str(refusal))

    async def _end(self, succeeded: bool, result: str, made: Sequence[File] = ()) -> None:
        async with self._db.transaction(self._task.space) as tx:
            task = await held(tx, self._task)
            for file in made:
                await keep_output(task.id, file, tx)
            if succeeded:
                await completion.end(tx, task, "completed", result)
            else:
                await completion.fail_attempt(tx, task, result, final=True)

    async def _ask(self) -> None:
        task, runbook = self._task, self._runbook
        text, key = await compiling.text_for_people(self._db, task), f"step:{task.generation}"
        if isinstance(task.spec, QuestionSpec):
            new_request = NewRequest(key, "question", text, _question_terms(runbook, task.spec.choices))
        else:
            new_request = NewRequest(key, "approval", text, Terms(policy=task.spec.policy), task.spec.reason)
        request = await requests.require(self._db, task, new_request)
        await self._end(request.state == "granted", request.answer)

    async def _command(self, spec: CommandSpec) -> None:
        task, name = self._task, self._task.spec.runbook
        runbook = self._runbook
        role = await self._services.access.lowest(self._db, task.actors, task.origin)
        if not may_run(role, runbook):
            raise Refused(f"Not run: only {runbook.least_role.phrase} can run {name}.")
        if not spec.argv:
            return await self._end(True, *await BUILT_IN[name](self._services, task, role))
        command = runbook.command_of(task.spec.label)
        changed = compiling.changed_since(spec, command) if command else "its steps"
        if command is None or changed:
            raise Refused(
                f"Not run: {name} has changed in the config since this was posted, in {changed}. Run it anew."
            )
        argv = await compiling.fill_argv(self._db, task, spec.argv)
        record = await Transcript.load(self._db, f"task:{task.id}", task.generation)
        decision = await self._decision_to_repeat(runbook, argv, record) if command.effects else AGAIN
        if decision == AGAIN:
            async with stopping.after_the_others(self._db, task):
                return await self._execute(command, argv, record)
        return await self._end(decision == DONE, "" if decision == DONE else "It may have run, and was given up.")

    async def _execute(self, command: CommandSettings, argv: list[str], record: Transcript) -> None:
        task, environment = self._task, _environment(command)
        async with self._db.transaction(self._task.space) as tx:
            await handover.show_progress(tx, await held(tx, task), one_line(shlex.join(argv)))
            await handover.set_acting(tx, task, command.effects)
            await record.mark(tx, "started", "command")
            await tx.run("UPDATE tasks SET ran_at = :now WHERE id = :id", id=task.id)
            await audit.record(tx, task.requester, "ran", task.space, shlex.join(argv), task.id)
        whole = await fetch(self._db, task.top_id)
        folder = command.cwd or self._services.folder(whole.id, whole.created_at).ensure()
        limits: dict[str, Any] = {"timeout": command.timeout_seconds, "max_output": files.MAX_BYTES}
        async with live_output.shown(self._db, task, self._services.settings.program_secrets) as on_output:
            outcome = await run_process(
                argv, cwd=folder, env=environment, on_output=on_output, has_effects=command.effects, **limits
            )
        if outcome.stopped and command.effects:
            outcome = outcome.noting(STOPPED)
        output = outcome.output if outcome.ok else outcome.describe()
        output = (await off_the_loop(redact_output, output, self._services.settings.program_secrets)).strip()
        logs = []
        if len(output) > OUTPUT_CHARACTERS:  # The thread is shown only part of it.
            name = f"{task.spec.label or task.spec.runbook}.log"
            logs.append(File(name, "text/plain", output.encode()[-files.MAX_BYTES :]))
        if outcome.ok and outcome.note:  # Not in the result, which a later step may take as an argument.
            async with self._db.transaction(self._task.space) as tx:
                await notices.tell(tx, await held(tx, task), literal(outcome.note), notify=False)
        await self._end(outcome.ok, clipped(output, RESULT_CHARACTERS), logs)

    async def _decision_to_repeat(self, runbook: RunbookSettings, argv: list[str], record: Transcript) -> str:
        """If the command may have run already, a person decides whether to run it again, and approves it anew."""
        task, starts, shown = self._task, record.count("started"), fenced(shlex.join(argv))
        key, doubt = f"{task.generation}:{starts}", INTERRUPTED if starts else ""
        if restore := await restoring.since_asked(self._db, task.origin):
            key, doubt = f"{key}:{restore.at}", after_restore(restore, self._services.settings)
        elif not task.ran_at:
            return AGAIN
        whole, steps = await fetch(self._db, task.top_id), runbook.approvals_before(task.spec.label)
        # `/retry` asks for the whole runbook's approval anew, but not for a step's.
        policies = [whole.spec.policy] if whole.spec.gate and doubt else []
        policies += [compiling.policy_of(self._services.settings, step) for step in steps]
        if doubt:
            terms = _question_terms(runbook, (AGAIN, DONE, GIVE_UP), choices_only=True)
            new_request = NewRequest(f"interrupted:{key}", "question", f"{doubt}\n{shown}", terms)
            if (decision := (await requests.require(self._db, task, new_request)).answer) != AGAIN:
                return decision
        for position, policy in enumerate(dict.fromkeys(policies)):
            text, terms = f"Run this once more:\n{shown}", Terms(policy=policy)
            new_request = NewRequest(f"again:{key}:{position}", "approval", text, terms, task.spec.reason)
            if (request := await requests.require(self._db, task, new_request)).state != "granted":
                raise Refused(f"Not run again. {request.answer}")
        return AGAIN


def _question_terms(runbook: RunbookSettings, choices: Sequence[str], *, choices_only: bool = False) -> Terms:
    return Terms(tuple(choices), choices_only, "admin" if runbook.role == "admin" else "member")


def _environment(command: CommandSettings) -> dict[str, str]:
    if missing := [name for name in command.secrets if name not in os.environ]:
        raise Refused(f"Not run: the variable {missing[0]} is not set for the service.")
    return {name: os.environ[name] for name in (*INHERITED, *command.secrets) if name in os.environ} | command.env
