"""One turn of the lead: it answers one message in one conversation."""

import time
from dataclasses import replace
from typing import Self

from agents.board import NewRequest
from agents.knowledge import index
from agents.model.client import OnText, text_of
from agents.model.ledger import Cap, Payer
from agents.model.transcript import Transcript, text_block
from agents.runtime import facts, prompts, situation
from agents.runtime.attachments import present_files
from agents.runtime.prompts import NO_REPLY
from agents.runtime.run import Run
from agents.services import Services
from agents.team import conversations, roster
from agents.team.conversations import Conversation
from agents.team.interruptions import MAX_IN_A_ROW, gave_up
from agents.team.pauses import WorkPause
from agents.tools import catalog
from agents.tools.review import settle_review
from agents.tools.tool import Caller
from router.access import Role
from router.inbox import InboxMessage, files
from router.markdown.quoting import literal
from router.outbox import outbox
from router.store import Json, Tx, load
from router.text import one_line, tag

STREAM_AFTER_SECONDS, STREAM_EVERY_SECONDS = 1.5, 1.0
DRAFT_CHARACTERS = 4000
SUMMARISED = "This conversation was summarised to make room. The message that you are answering comes last."
SHARED = tag("crewline", "Members write here, so this conversation has no admin rights. An admin can ask in a DM.")
"""This only informs the model. The conversation's `heard_member` is what enforces the limit."""


class LeadRun(Run):
    def __init__(
        self, services: Services, claimed: Conversation, message: InboxMessage, transcript: Transcript
    ) -> None:
        self._conversation, self._message, self._services = claimed, message, services
        self.transcript, self.model = transcript, services.settings.model.name
        origin, payer = message.origin, message.details.payer
        self.caller = Caller(services, roster.LEAD, origin, message.actors, claimed.key, payer=payer, message=message)
        self.caller.hops, self.caller.root_id = message.details.hops, message.details.budget
        self.payer = Payer(origin.person, origin.space, roster.LEAD, payer)
        self.caller.transcript, self.config_version = transcript, services.config_version
        self._attached: list[Json] = []
        self._next_draft: float | None = None

    async def prepare(self) -> Self:
        # Everyone in a conversation shares its cached prompt, so the tools on offer do not depend on who speaks.
        self.tools = await catalog.of_lead(replace(self.caller, role=Role.member))
        self.prompt = prompts.for_lead(self._services.settings, self.tools)
        return self

    @property
    def on_text(self) -> OnText | None:
        # An attribute would make a reference cycle, which keeps the transcript in memory until a garbage collection.
        return self._stream if self._message.kind == "person" else None

    @property
    def _is_new(self) -> bool:
        return self._conversation.turn != self._message.id

    async def fence(self, tx: Tx) -> None:
        self._conversation = await conversations.held(tx, self._conversation)
        self.caller.role = await self._services.access.lowest(tx, self.caller.actors, self._message.origin)
        if self._conversation.heard_member:
            self.withhold_admin_rights()

    async def _first_heard_from_a_member(self, tx: Tx, news_of_tasks: list[InboxMessage]) -> bool:
        if self._conversation.heard_member or self._message.origin.private:
            return False
        if self.caller.role < Role.admin:
            return True
        others = {person for note in news_of_tasks for person in note.actors} - set(self.caller.actors)
        return bool(others) and await self._services.access.lowest(tx, others) < Role.admin

    async def gather(self) -> None:
        self.check_config()
        if self._is_new and self._message.details.files:
            db = self._services.db
            self._attached = await present_files(
                db, await files.of_message(db, self._message.id), None, self.transcript
            )

    async def news(self, tx: Tx) -> list[Json]:
        if not self._is_new:
            return []
        conversation = self._conversation
        news_of_tasks = await conversations.take_notes(tx, conversation.key)
        texts = [note.tagged() for note in news_of_tasks]
        if await self._first_heard_from_a_member(tx, news_of_tasks):
            conversation.heard_member = 1
            self.withhold_admin_rights()
            texts.insert(0, SHARED)
        conversation.turn = self._message.id
        await conversations.save(tx, conversation)
        await self.transcript.follow(tx, self.prompt)
        return [*await self._facts(tx), *map(text_block, texts), *self._current(tx)]

    async def _facts(self, tx: Tx) -> list[Json]:
        return await facts.if_changed(self.caller, tx, self.transcript, situation.of_lead(self.caller))

    def _current(self, tx: Tx) -> list[Json]:
        about = text_block(situation.of_message(self.caller, tx.now()))
        return [about, *self._attached, text_block(self._message.tagged())]

    async def restate(self, tx: Tx) -> list[Json]:
        await self._next_transcript(tx)
        texts = [tag("crewline", SUMMARISED), *[SHARED] * self._conversation.heard_member]
        return [*await self._facts(tx), *map(text_block, texts), *self._current(tx)]

    async def _next_transcript(self, tx: Tx) -> None:
        self._conversation.generation += 1
        await conversations.save(tx, self._conversation)
        self.transcript = self.caller.transcript = Transcript(self.transcript.name, self._conversation.generation)

    async def _start_afresh(self, tx: Tx) -> None:
        self._conversation.heard_member = 0
        await self._next_transcript(tx)

    async def reset(self, tx: Tx) -> None:
        await self._start_afresh(tx)
        await conversations.take_notes(tx, self._conversation.key)
        await conversations.finish_turn(tx, self._conversation.key, self._message)

    async def _stream(self, pieces: list[str]) -> None:
        """A slow answer is shown as it grows, in a draft that the final answer overwrites."""
        now = time.monotonic()
        if len(pieces) == 1:
            self._next_draft = now + STREAM_AFTER_SECONDS
        if self._next_draft is None or now < self._next_draft:
            return
        text, origin = "".join(pieces), self._message.origin
        self._next_draft = now + STREAM_EVERY_SECONDS if len(text) < DRAFT_CHARACTERS else None
        async with self.transaction() as tx:
            await self.fence(tx)
            conversation, reply = self._conversation, origin.reply(f"{text[:DRAFT_CHARACTERS]} …")
            if conversation.draft_id:
                await outbox.revise(tx, conversation.draft_id, reply.text)
            else:
                conversation.draft_id = await outbox.add(tx, origin, reply, draft=True)
                await conversations.save(tx, conversation)

    async def ends_after_calls(self, tx: Tx) -> bool:
        """Once a tool has posted the reply, such as a task's card, another model call would add nothing."""
        reply, *later = self.transcript.since_reply()
        blocks = load(reply.content)
        tools = [self.tools.get(block["name"]) for block in blocks if block["type"] == "tool_use"]
        failed = any(load(step.content)[0].get("is_error") for step in later if step.kind == "result")
        if failed or self._message.kind == "review" or not any(tool and tool.ends_turn for tool in tools):
            return False
        all_done = all(tool and (tool.ends_turn or tool.only_confirms) for tool in tools)
        return all_done and await self.finish(tx, text_of(blocks))

    async def finish(self, tx: Tx, answer: str) -> bool:
        if answer and (message := self._message).kind == "person":
            await index.add_answer(tx, message.id, message.origin, message.content, answer)
        return await self._reply(tx, answer)

    async def _reply(self, tx: Tx, answer: str) -> bool:
        message = self._message
        if message.kind == "review":
            await settle_review(tx, message, False, f"It gave no verdict, but said: {answer}")
        elif answer and (message.kind == "person" or NO_REPLY not in answer):
            reply, root = message.origin.reply(answer), message.details.root
            await outbox.add(tx, message.origin, reply, root=root, replaces=self._conversation.draft_id)
        await conversations.finish_turn(tx, self._conversation.key, message)
        return True

    async def fail(self, tx: Tx, reason: str, *, final: bool, spoiled: bool = False) -> None:
        # Calls left open must not run in the next turn, which may be someone else's.
        try:
            left_open = self.transcript.open_calls()
        except (ValueError, LookupError, TypeError):
            left_open, spoiled = [], True
        for call, _ in left_open:
            unrun = {"type": "tool_result", "tool_use_id": call["id"], "content": "Not run.", "is_error": True}
            await self.transcript.append(tx, "result", [unrun])
        if spoiled:
            await self._start_afresh(tx)
            reason += " This conversation starts afresh."
        await self._reply(tx, literal(reason))

    async def capped(self, tx: Tx, cap: Cap) -> None:
        how = f"An admin can raise it with `/lift {cap.lift}`, or on the host with `crewline lift {cap.lift}`."
        # PDFs left in the transcript would make every later message here too costly as well.
        again = "Then send the PDFs again." if await self.transcript.drop_unread_documents(tx) else "Then ask me again."
        await self._reply(tx, f"{cap.text} {how} {again}" if cap.lift else cap.text)

    @property
    def interruptions(self) -> int:
        return self._conversation.interruptions

    async def interrupted(self, tx: Tx, reason: str) -> bool:
        self._conversation.interruptions += 1
        await conversations.save(tx, self._conversation)
        if gives_up := self.interruptions >= MAX_IN_A_ROW:
            await self.fail(tx, self.set_aside_notice(reason), final=True)
        return gives_up

    def set_aside_notice(self, reason: str) -> str:
        return f"I set your message aside. {gave_up(reason)} Your message was: {one_line(self._message.content, 200)}"

    async def made_progress(self, tx: Tx) -> bool:
        if self.interruptions:
            self._conversation.interruptions = 0
            await conversations.save(tx, self._conversation)
        return False

    async def wait(self, tx: Tx, new_request: NewRequest) -> None:
        raise AssertionError("none of the lead's tools waits")

    async def suspend(self, tx: Tx, outage: WorkPause) -> None:
        await outage.announce(tx, self._message.origin)
        await conversations.release(tx, self._conversation.key, self._conversation.epoch)
