"""Decides what each message is: a command, a reply to a task, or something for the lead."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import structlog

from agents import conversations, hindrances
from agents.board import decisions, moves, reviving, threads
from agents.board.posting import MAX_TEXT
from agents.board.threads import Effect
from agents.board.views import Viewer
from agents.wording import duration, one_line
from bot.commands import parsing, running, suggestions
from bot.commands.call import Answer, Call, TakesLong
from bot.commands.table import MENU
from bot.config.schema import Config
from bot.doorman import Doorman
from router import files, inbox, links
from router.access import Access, Role
from router.errors import Refused
from router.inbox import Letter, Mailbox, State
from router.intake import Routed
from router.markdown.quoting import code
from router.messages import Attachment, Button, Message
from router.origin import Origin
from router.outbox import queue as outbox
from router.platform import Subject
from router.store.database import Database, Tx

log = structlog.get_logger()
LATE_SECONDS = 3600
SLOW_COMMANDS = "commands"
VERDICT = re.compile(r"\W*(?:approved?|deny|denied|yes|no|lgtm|go ahead)\W*", re.IGNORECASE)


@dataclass(slots=True)
class Arrival:
    """One message on its way into the inbox."""

    tx: Tx
    message: Message
    dedupe: str | None
    origin: Origin
    role: Role

    @property
    def viewer(self) -> Viewer:
        return Viewer(self.origin, self.role)

    async def file(
        self, mailbox: Mailbox, recipient: str = "", state: State = "unread", attachments: Sequence[Attachment] = ()
    ) -> int:
        message, origin = self.message, self.origin
        extra = {"files": bool(attachments), "quoted": message.quoted}
        extra = {key: value for key, value in extra.items() if value}
        letter = Letter(
            mailbox, recipient, origin, origin.label, message.text[:MAX_TEXT], message.time, "person", state, extra
        )
        letter_id = await inbox.add(self.tx, letter, self.dedupe)
        await files.expect(self.tx, letter_id, message.address.platform, attachments)
        if self.dedupe:
            self.dedupe, self.origin = None, replace(origin, trace=letter_id)
            log.info("received", trace=letter_id, platform=message.address.platform, to=mailbox, state=state)
        return letter_id

    async def reply(self, answer: Answer) -> Routed:
        return await send_answer(self.tx, self.origin, answer, self.message.respond)

    async def turn_away(self, why: str) -> Routed:
        if self.dedupe:
            await self.file("none", state="set_aside")
        return await self.reply(Answer(why, "asker")) if why else Routed()

    def with_history(self) -> Sequence[Attachment]:
        message = self.message
        return (files.thread_history(message), *message.attachments) if message.in_thread else message.attachments


async def send_answer(tx: Tx, origin: Origin, answer: Answer, respond: str) -> Routed:
    if answer.posted and answer.posted.card_id:
        return Routed("chat")
    audience = "asker" if answer.posted else answer.audience
    reply = origin.reply(answer.text, buttons=answer.buttons, audience=audience, respond=respond)
    await outbox.add(
        tx, origin, replace(reply, reply_to=origin.message_id) if audience == "asker" and not origin.private else reply
    )
    return Routed(audience)


class Switchboard:
    menu = MENU

    def __init__(self, db: Database, config: Config, access: Access) -> None:
        self._db, self._config, self._access = db, config, access
        self._doorman = Doorman(config.team.messages_per_minute)

    async def route(self, tx: Tx, message: Message, dedupe: str) -> Routed:
        access, doorman = self._access, self._doorman
        if message.sender.bot and not (message.addressed and access.heeds_bot(message)):
            return Routed()
        subjects = await links.subjects(tx, message)
        if not (message.addressed or subjects):
            return Routed()
        arrival = Arrival(tx, message, dedupe, access.origin(message), await access.role_in(tx, message))
        await access.note_doors(tx, message, arrival.origin)
        command = self._command_in(message)
        pairing = command and command[0] == "pair" and not message.sender.outsider
        if arrival.role is Role.stranger and not pairing:
            return await self._from_stranger(arrival)
        effect = await self._effect(arrival, subjects) if not command and arrival.role >= Role.member else Effect()
        if not (message.addressed or command or effect.answers or effect.steers or effect.undecided):
            return Routed()
        for refusal in (
            doorman.bot_loop(message),
            None if message.address.platform == "terminal" else doorman.too_fast(message, arrival.origin),
        ):
            if refusal is not None:
                return await arrival.turn_away(refusal)
        if len(message.text) > MAX_TEXT:
            return await arrival.turn_away(f"A message can be {MAX_TEXT:,} characters long. Attach it as a file.")
        if message.direct or (message.address.thread and not command):
            await links.visit(tx, message.address)
        if command:
            return await self._command(arrival, *command)
        if arrival.role < Role.member:
            return await arrival.turn_away(
                "You are a viewer, so I cannot work for you. `/help` lists what you can see."
            )
        return await self._for_agents(arrival, effect)

    @staticmethod
    def _command_in(message: Message) -> tuple[str, str] | None:
        """`/tmp is full` and `!important` are talk, unless they look like a mistyped command."""
        command = parsing.split_command(message.text)
        if command is None or running.lookup(command[0]) or message.source != "message":
            return command
        bare_slash = not command[1] and message.text.lstrip().startswith("/")
        return command if message.addressed and (bare_slash or running.suggestion(command[0])) else None

    async def _from_stranger(self, arrival: Arrival) -> Routed:
        """Nothing that a stranger writes is stored."""
        message = arrival.message
        text = await self._doorman.for_stranger(arrival.tx, message, arrival.origin) if message.addressed else ""
        if not text or self._doorman.too_fast(message, arrival.origin) is not None:
            return Routed()
        log.info("turned a stranger away", person=arrival.origin.person)
        return await arrival.reply(Answer(text, "asker"))

    async def _effect(self, arrival: Arrival, subjects: list[int]) -> Effect:
        tx, message = arrival.tx, arrival.message
        if message.sender.bot:
            return Effect()
        if not subjects and message.direct and (question := await decisions.question_in(tx, message.address.place)):
            subjects = [question.task_id]
        return await threads.effect(tx, arrival.viewer, subjects) if subjects else Effect()

    async def _command(self, arrival: Arrival, name: str, text: str) -> Routed:
        tx, message, command = arrival.tx, arrival.message, running.lookup(name)
        if message.sender.bot and command and command.name not in ("task", "tasks", "show"):
            return await arrival.turn_away("Only a person can use that command.")
        attachments = arrival.with_history() if command and command.name == "task" and not message.respond else ()
        attachments = attachments or (message.attachments if command and command.name == "task" else ())
        late = tx.now() - message.time
        if (
            command
            and late > LATE_SECONDS
            and (command.role != "viewer" or text)
            and arrival.role >= Role[command.role]
        ):
            number = await arrival.file("command", state="unconfirmed", attachments=attachments)
            question = f"You sent {code(one_line(message.text, 200))} {duration(late)} ago, and I only see it now."
            button = Button("Run it now", f"/confirm {number}")
            return await arrival.reply(
                Answer(f"{question} If you still want it, send `{button.command}`.", buttons=(button,))
            )
        number = await arrival.file("command", state="read", attachments=attachments)
        attached = await files.of_message(tx, number) if attachments else []
        try:
            answer = await running.run(
                name, Call(tx, self._config, self._access, arrival.viewer, text, message.respond, attached)
            )
        except TakesLong:
            await inbox.put_off(tx, number, respond=message.respond, role=arrival.role.name)
            tx.notify(SLOW_COMMANDS)
            return Routed("asker")
        return await arrival.reply(answer)

    async def answer_slow_commands(self) -> None:
        """Those that read too much to hold up the transaction that stored them."""
        while letters := await inbox.unread(self._db, "command", "", limit=1):
            (letter,), db = letters, self._db
            name, text = parsing.split_command(letter.content) or ("", "")
            viewer = Viewer(letter.origin, Role[letter.extra["role"]])
            answer = await running.run(name, Call(db.slow, self._config, self._access, viewer, text))
            async with db.transaction() as tx:
                if (current := await inbox.get(tx, letter.id)) and current.state == "unread":
                    await inbox.mark(tx, [letter.id])
                    await send_answer(tx, letter.origin, replace(answer, audience="asker"), letter.extra["respond"])

    async def _for_agents(self, arrival: Arrival, effect: Effect) -> Routed:
        tx, message, person = arrival.tx, arrival.message, arrival.origin.person
        if effect.answers:
            return await self._answer(arrival, effect)
        if (request := effect.undecided) and VERDICT.fullmatch(message.text):
            return await arrival.turn_away(
                f"A reply cannot decide this. Use `/approve {request.number}` or `/deny {request.number}`."
            )
        if effect.steers:
            for task in effect.steers:
                await moves.instruct(tx, task, [person])
                await arrival.file("task", str(task.id), attachments=message.attachments)
            return Routed(awaited=arrival.origin.trace)
        if not message.addressed:
            return Routed()
        if effect.continues:
            await arrival.file(
                "task",
                str(effect.continues.id),
                attachments=message.attachments if message.direct else arrival.with_history(),
            )
            await reviving.carry_on(tx, effect.continues, person)
        else:
            key = self._access.conversation(arrival.origin)
            knows_it_all = await conversations.call_lead(tx, key) and message.direct
            await arrival.file("lead", key, attachments=message.attachments if knows_it_all else arrival.with_history())
        if hindrance := await hindrances.current(tx):
            await hindrance.announce(tx, arrival.origin)
        return Routed(awaited=arrival.origin.trace)

    async def _answer(self, arrival: Arrival, effect: Effect) -> Routed:
        assert effect.answers
        (task, request), tx, message = effect.answers, arrival.tx, arrival.message
        try:
            await decisions.answer(tx, arrival.viewer, task, request, message.text or "See the attachment.")
        except Refused as refusal:
            return await arrival.turn_away(str(refusal)) if message.addressed else Routed()
        # With files, the teammate also reads it as a letter, which brings them into its folder.
        with_files = task.kind == "agent" and message.attachments
        await arrival.file(
            "task", str(task.id), "unread" if with_files else "read", message.attachments if with_files else ()
        )
        if message.direct and not message.reply_to and not message.in_thread:
            return await arrival.reply(Answer(f"I passed that to #{task.id} as your answer."))
        return Routed(awaited=arrival.origin.trace)

    async def suggest(self, asked: Message, subject: Subject) -> list[tuple[str, str]]:
        viewer = Viewer(self._access.origin(asked), await self._access.role_in(self._db, asked))
        return await suggestions.suggest(self._db, self._config, self._access, viewer, subject, asked.text)
