"""A teammate at work on a task."""

from typing import Self

from agents.board import agent_messages, asking, completion, handover, notices, task_files
from agents.board.claiming import Claim
from agents.board.requests import NewRequest, Terms, Waiting
from agents.board.task import Task, held
from agents.model.ledger import Cap, Payer
from agents.model.transcript import Transcript, text_block, used_tools
from agents.runtime import brief, facts, prompts, situation
from agents.runtime.attachments import present_files
from agents.runtime.run import Run
from agents.services import Services
from agents.team import pauses
from agents.team.pauses import WorkPause
from agents.tools import catalog, checkouts, checks, skills
from agents.tools.folder import keep_output
from agents.tools.tool import Caller
from agents.tools.workplace import Workplace
from router.inbox import InboxMessage, files, inbox
from router.store import Json, Reader, Tx
from router.text import clipped, dollars, one_line, plural, tag

MAX_CHECKS = 3
LATE_SECONDS = 600
UNCHECKED_CHARACTERS = 1500
OUTAGE_DELAY_SECONDS = 0.5
FOLDER_LOST = (
    "Your folder was lost while this task was not running. Its inputs and checkouts are back, but the files that you "
    "wrote may be gone. See `git log` for the commits that were kept."
)


class TeammateRun(Run):
    def __init__(self, services: Services, claim: Claim) -> None:
        task, teammate = claim.task, claim.teammate
        self._services, self._claim, self._settings = services, claim, teammate.settings
        self._workplace = Workplace(services, task, self._settings)
        self.model = self._settings.model or services.settings.model.name
        self.payer = Payer(task.requester, task.space, teammate.name, task.payer_id, task.schedule_id)
        conversation = services.access.conversation(task.origin)
        self.caller = Caller(services, teammate.name, task.origin, task.actors, conversation)
        self.caller.task, self.caller.teammate, self.caller.own_workplace = task, teammate, self._workplace
        self.caller.payer, self.caller.root_id = task.payer_id, task.budget_id
        self._opening: list[Json] = []
        self._attached: dict[int, list[Json]] = {}
        self._failed_checks, self.config_version = 0, services.config_version

    @property
    def _task(self) -> Task:
        return self.caller.own_task

    async def prepare(self) -> Self:
        services, task, workplace, db = self._services, self._task, self._workplace, self._services.db
        self.transcript = await Transcript.load(db, f"task:{task.id}", task.generation)
        await self._look_up_role(db)
        await checks.ensure_checkable(self.caller)
        self.tools = await catalog.of_teammate(self.caller, self._settings)
        # The others stay in `tools`, so that a call to one is told which rights it needs.
        usable = {name: tool for name, tool in self.tools.items() if tool.role <= self.caller.role}
        may_change = self.caller.principal.may("change_things")
        self.prompt = prompts.for_teammate(services.settings, self._settings, usable, may_change)
        resumed = bool(self.transcript.steps)
        lost = resumed and not workplace.folder.exists()
        lost = lost and (task.spec.has_checkouts or await used_tools(db, self.transcript.name))
        await checkouts.prepare(self.caller)
        if not resumed or not workplace.folder.exists() or lost:
            given, sources = await brief.given_files(db, task)
            shown = await present_files(db, given, workplace, sources=sources)
            if not resumed:
                self._opening = [*shown, *map(text_block, await brief.assignment(db, task))]
            elif lost:
                self._opening = [text_block(tag("crewline", FOLDER_LOST))]
        if (now := db.now()) - task.created_at > LATE_SECONDS and await self._has_work_left(db):
            self._opening.insert(
                0, text_block(tag("crewline", f"It is {situation.local_time(services.settings, now)}."))
            )
        if resumed and task.attempts and self.transcript.answer is None:
            self._opening += map(text_block, await brief.interruptions(db, task))
        return self

    async def _has_work_left(self, db: Reader) -> bool:
        return self.transcript.answer is None or await self._has_unread(db)

    async def _facts(self, tx: Tx) -> list[Json]:
        own = situation.of_teammate(self.caller, self._settings)
        return await facts.if_changed(self.caller, tx, self.transcript, own)

    async def fence(self, tx: Tx) -> None:
        caller = self.caller
        caller.task = task = await held(tx, self._claim.task)
        caller.actors, caller.hops = task.actors, task.spec.hops
        await self._look_up_role(tx)

    async def _look_up_role(self, db: Reader) -> None:
        self.caller.role = await self._services.access.lowest(db, self._task.actors, self._task.origin)
        if self._claim.teammate.space:  # A spawned teammate's prompt may have been written by a member.
            self.withhold_admin_rights()

    async def gather(self) -> None:
        self.check_config()
        db = self._services.db
        for message in await inbox.unread(db, "task", str(self._task.id)):
            if message.details.files and message.id not in self._attached:
                file_ids = await files.of_message(db, message.id)
                self._attached[message.id] = await present_files(db, file_ids, self._workplace, self.transcript)

    async def news(self, tx: Tx) -> list[Json]:
        blocks, self._opening = self._opening, []
        messages: list[InboxMessage] = []
        for message in await agent_messages.for_task(tx, self._task):
            if message.details.files:
                if message.id not in self._attached:
                    break  # It came after `gather`, so it is for the next step.
                await task_files.attach(tx, self._task.id, await files.of_message(tx, message.id), "input")
            messages.append(message)
            blocks += [*self._attached.pop(message.id, ()), text_block(message.tagged())]
        if messages:
            await agent_messages.take(tx, self._task, messages)
            await self.fence(tx)
        if not blocks and self.transcript.answer is not None:  # Its answer is about to be checked.
            return []
        await self.transcript.follow(tx, self.prompt)
        return [*await self._facts(tx), *blocks]

    async def restate(self, tx: Tx) -> list[Json]:
        await handover.next_transcript(tx, self._task)
        self.transcript = Transcript(self.transcript.name, self.transcript.generation + 1)
        texts = [*await skills.loaded_earlier(self.caller, tx), *await brief.assignment(tx, self._task)]
        return [*await self._facts(tx), *map(text_block, texts)]

    async def starting(self, tx: Tx, call: Json, acting: bool) -> None:
        self._workplace.folder.ensure()
        if acting:
            await handover.set_acting(tx, self._task, True)
        about = next((value for value in call["input"].values() if isinstance(value, str)), "")
        await handover.show_progress(tx, self._task, one_line(f"{call['name']} {about}"))

    @property
    def interruptions(self) -> int:
        return self._task.interruptions

    async def interrupted(self, tx: Tx, reason: str) -> bool:
        return await completion.interrupt(tx, self._task, reason, keep_claim=True)

    async def made_progress(self, tx: Tx) -> bool:
        task = self._task
        if task.interruptions or task.acting:
            await tx.run("UPDATE tasks SET interruptions = 0, acting = 0 WHERE id = :id", id=task.id)
        if paused := bool(task.acting and await pauses.current(tx, needs_model=False)):
            await handover.release(tx, task)
        return paused

    async def shortened(self, output: str, call_id: str) -> str:
        return await self._workplace.shortened(output, call_id)

    async def finish(self, tx: Tx, answer: str) -> bool:
        if checks.checks_of(self.caller) or self._workplace.checkouts:
            return False  # `verify` checks the work first.
        return await self._complete(tx, answer)

    async def _has_unread(self, db: Reader) -> bool:
        return bool(await inbox.unread(db, "task", str(self._task.id), limit=1))

    async def _complete(self, tx: Tx, result: str) -> bool:
        if await self._has_unread(tx):
            unsent = "More has come in, so that answer was not sent. Give a whole one that takes this in too."
            self._opening = [text_block(tag("crewline", unsent))]
            return False
        await completion.end(tx, self._task, "completed", result)
        return True

    async def verify(self, answer: str) -> bool:
        key = f"{self.transcript.generation}-{len(self.transcript.steps)}"
        try:
            found = await checks.inspect(self.caller, key, is_review=self.transcript.has_called("review_pull_request"))
        except Waiting as waiting:
            async with self.transaction() as tx:
                await self.fence(tx)
                await self.wait(tx, waiting.new_request)
            return True
        fault = await self._workplace.shortened(found.fault, f"check-{key}")
        async with self.transaction() as tx:
            await self.fence(tx)
            if fault and not await self._gives_up(tx, fault, found.hopeless):
                return False
            if found.changes and (fault or not await self._has_unread(tx)):
                for patch in found.patches:
                    await keep_output(self._task.id, patch, tx)
            if not fault:
                silent = notices.says_nothing(answer) and not found.changes
                return await self._complete(tx, answer if silent else f"{answer}\n\n{found.markdown}".rstrip())
            tries = "" if found.hopeless else f"Not done after {MAX_CHECKS} tries. "
            fault, answer = (clipped(text, UNCHECKED_CHARACTERS) for text in (found.fault, answer))
            await self.fail(tx, f"{tries}Its answer, which is not verified:\n{answer}\n\n{fault}", final=True)
            return True

    async def _gives_up(self, tx: Tx, fault: str, hopeless: bool) -> bool:
        """Tell the teammate of the fault even if it gives up, since a reply can bring it back to work."""
        self._failed_checks += 1
        tries_left = 0 if hopeless else MAX_CHECKS - self._failed_checks
        verdict = "Your answer was not sent, because your work did not pass its check. Fix that and answer again."
        verdict += f" The task fails after {plural(tries_left, 'more failed check')}." if tries_left else ""
        texts = [tag("crewline", verdict), tag("untrusted", fault, source="the check")]
        await self.transcript.append(tx, "check", [*map(text_block, texts)])
        return not tries_left

    async def fail(self, tx: Tx, reason: str, *, final: bool, spoiled: bool = False) -> None:
        if spoiled and (final or self._task.failures + 1 >= completion.MAX_ATTEMPTS):
            await handover.next_transcript(tx, self._task)  # Otherwise a follow-up would be refused too.
        await completion.fail_attempt(tx, self._task, reason, final=final)

    async def wait(self, tx: Tx, new_request: NewRequest) -> None:
        await asking.wait(tx, self._services.access, self._task, new_request)

    async def capped(self, tx: Tx, cap: Cap) -> None:
        text = f"{cap.text} Its work is kept. Approving lets it spend {dollars(cap.more)} more."
        text += " Denying also cancels the other tasks of this request." if cap.root_id else ""
        text += " Otherwise it goes on when the day turns." if cap.resets_at else ""
        key = f"budget:{cap.root_id}" if cap.root_id else ""
        new_request = NewRequest(key, "budget", text, Terms(more=cap.more, root=cap.root_id), resumes_at=cap.resets_at)
        await self.wait(tx, new_request)

    async def suspend(self, tx: Tx, outage: WorkPause) -> None:
        await outage.announce(tx, self._task.origin, self._task.card_id)
        await handover.release(tx, self._task, delay=OUTAGE_DELAY_SECONDS)
