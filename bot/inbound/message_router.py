"""Decides what each message is: a command, something for the agents, or one to turn away."""

from dataclasses import replace

from agents.board import Principal
from agents.board.posting import MAX_TEXT
from agents.board.threads import Effect
from bot.commands import locking, suggestions
from bot.commands.call import Answer
from bot.commands.table import MENU, lookup
from bot.config.schema import Config
from bot.inbound import quotes, to_agents
from bot.inbound.arrival import Arrival
from bot.inbound.chat_commands import ChatCommands, command_in
from bot.inbound.rate_limiter import RateLimiter
from bot.inbound.strangers import StrangerReplies
from router.access import Access, Role, mentions, people
from router.failures import log
from router.gateway.intake import Routed
from router.history import recording
from router.inbox import links
from router.messages import Message
from router.outbox import outbox
from router.platforms.protocol import Subject
from router.store import Database, Tx
from router.text import one_line, redact

SECRET_MASKED = (
    "Your message held one of this service's secrets, so I read it with that masked. "
    "Delete the message, and ask the operator to replace the secret."
)


class MessageRouter:
    menu = MENU

    def __init__(self, db: Database, config: Config, access: Access) -> None:
        self._db, self._config, self._access = db, config, access
        self._limiter = RateLimiter(config.team.messages_per_minute)
        self._strangers = StrangerReplies()
        self._names = mentions.Recorder()
        self._commands = ChatCommands(db, config, access)
        self.answer_slow_commands = self._commands.answer_slow_ones

    def heeds(self, message: Message) -> bool:
        return bool(message.addressed or message.in_thread or message.reply_to) or self._records(message)

    def affects_every_space(self, message: Message) -> bool:
        name, text = command_in(message) or ("", "")
        command = lookup(name)
        return bool(command and locking.affects_every_space(command.name, text, self._access.origin(message)))

    def _records(self, message: Message) -> bool:
        if message.address.platform not in recording.NEEDED_ON:
            return False
        space = self._config.spaces.get(self._access.space(message.address))
        return bool(space and space.record) and message.source == "message" and not command_in(message)

    async def route(self, tx: Tx, message: Message, dedupe: str) -> Routed:
        routed = await self._route(tx, message, dedupe)
        # A later reply may point at such a file, or at another app's card.
        if message.in_thread and not routed.awaited and (message.attachments or message.sender.bot):
            await links.note_passed_over(tx, message)
        return routed

    async def _route(self, tx: Tx, message: Message, dedupe: str) -> Routed:
        access = self._access
        if self._records(message) and await access.role_in(tx, message) >= Role.member:
            await recording.keep(tx, message)
        if message.edited_at:
            if not message.addressed:
                return Routed()
            message = replace(message, time=message.edited_at)
        if message.sender.bot and not (message.addressed and access.heeds_bot(message)):
            return Routed()
        subjects = await links.subjects(tx, message)
        if not (message.addressed or subjects):
            return Routed()
        message = await quotes.with_quote(tx, message, of_a_task=bool(subjects))
        # A typed message may be fetched after an outage, so use the time it was sent. Commands and presses are live.
        asked_at = tx.now() if message.respond else message.time
        origin = replace(access.origin(message), asked_at=asked_at, chat_name=one_line(redact(message.chat_name)))
        arrival = Arrival(tx, message, dedupe, origin, await access.role_in(tx, message))
        await access.note_allowed_chats(tx, message, arrival.origin)
        command = command_in(message)
        if arrival.role is Role.stranger:
            # The one thing that a stranger may do is become the first admin, with the code shown at start-up.
            guess = command[1] if command and command[0] == "pair" and not message.sender.outsider else ""
            if not (guess and await people.is_first_admin_code(tx, access, guess)):
                return await self._from_stranger(arrival, guessed=bool(guess))
        effect = Effect() if command else await to_agents.effect_of(arrival, subjects)
        if not (
            message.addressed or command or effect.answers or effect.questions or effect.steers or effect.undecided
        ):
            return Routed()
        if (refusal := self._limiter.refusal(message, arrival.origin)) is not None:
            return await arrival.refuse(refusal)
        if len(message.text) > MAX_TEXT:
            return await arrival.refuse(f"A message can be {MAX_TEXT:,} characters long. Attach it as a file.")
        await self._names.note(tx, message)
        if message.direct or (message.address.thread and not command):
            await links.visit(tx, message.address)
        if command:
            routed = await self._commands.take(arrival, *command)
        elif not arrival.principal.may("ask_for_work"):
            routed = await arrival.refuse("You are a viewer, so I cannot work for you. `/help` lists what you can see.")
        else:
            routed = await to_agents.deliver(arrival, effect, access, self._config)
        if message.redacted:
            await outbox.add(tx, arrival.origin, arrival.origin.reply(SECRET_MASKED, audience="asker"))
        return routed

    async def _from_stranger(self, arrival: Arrival, *, guessed: bool) -> Routed:
        """Nothing that a stranger writes is stored."""
        text = await self._strangers.text_for(arrival.tx, arrival.message, arrival.origin, guessed=guessed)
        if not text:
            return Routed()
        log.info("turned a stranger away", person=arrival.origin.person)
        return await arrival.reply(Answer(text, "asker"))

    async def suggest(self, asked: Message, subject: Subject) -> list[tuple[str, str]]:
        principal = Principal(self._access.origin(asked), await self._access.role_in(self._db, asked))
        return await suggestions.suggest(self._db, self._config, self._access, principal, subject, asked.text)
