"""Decides what each message is: a command, something for the agents, or one to turn away."""

from dataclasses import replace

import structlog

from agents.board.permissions import Viewer
from agents.board.posting import MAX_TEXT
from agents.board.threads import Effect
from bot import to_agents
from bot.arrival import Arrival
from bot.commands import suggestions
from bot.commands.call import Answer
from bot.commands.from_chat import ChatCommands, command_in
from bot.commands.table import MENU
from bot.config.schema import Config
from bot.doorman import Doorman
from router import links, people
from router.access import Access, Role
from router.intake import Routed
from router.messages import Message
from router.outbox import queue as outbox
from router.platform import Subject
from router.store.database import Database, Tx

log = structlog.get_logger()

SECRET_MASKED = (
    "Your message held one of this service's secrets, so I read it with that masked. "
    "Delete the message, and ask the operator to replace the secret."
)


class Switchboard:
    menu = MENU

    def __init__(self, db: Database, config: Config, access: Access) -> None:
        self._db, self._config, self._access = db, config, access
        self._doorman = Doorman(config.team.messages_per_minute)
        self._commands = ChatCommands(db, config, access)
        self.answer_slow_commands = self._commands.answer_slow_ones

    async def route(self, tx: Tx, message: Message, dedupe: str) -> Routed:
        access = self._access
        if message.sender.bot and not (message.addressed and access.heeds_bot(message)):
            return Routed()
        subjects = await links.subjects(tx, message)
        if not (message.addressed or subjects):
            return Routed()
        # Only what is typed can be read back from the platform long after it was sent.
        origin = replace(access.origin(message), asked_at=tx.now() if message.respond else message.time)
        arrival = Arrival(tx, message, dedupe, origin, await access.role_in(tx, message))
        await access.note_doors(tx, message, arrival.origin)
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
        if (refusal := self._doorman.refusal(message, arrival.origin)) is not None:
            return await arrival.turn_away(refusal)
        if len(message.text) > MAX_TEXT:
            return await arrival.turn_away(f"A message can be {MAX_TEXT:,} characters long. Attach it as a file.")
        if message.direct or (message.address.thread and not command):
            await links.visit(tx, message.address)
        if command:
            routed = await self._commands.take(arrival, *command)
        elif not arrival.viewer.may("ask_for_work"):
            routed = await arrival.turn_away(
                "You are a viewer, so I cannot work for you. `/help` lists what you can see."
            )
        else:
            routed = await to_agents.deliver(arrival, effect, access, self._config)
        if message.redacted:
            await outbox.add(tx, arrival.origin, arrival.origin.reply(SECRET_MASKED, audience="asker"))
        return routed

    async def _from_stranger(self, arrival: Arrival, *, guessed: bool) -> Routed:
        """Nothing that a stranger writes is stored."""
        text = await self._doorman.for_stranger(arrival.tx, arrival.message, arrival.origin, guessed=guessed)
        if not text:
            return Routed()
        log.info("turned a stranger away", person=arrival.origin.person)
        return await arrival.reply(Answer(text, "asker"))

    async def suggest(self, asked: Message, subject: Subject) -> list[tuple[str, str]]:
        viewer = Viewer(self._access.origin(asked), await self._access.role_in(self._db, asked))
        return await suggestions.suggest(self._db, self._config, self._access, viewer, subject, asked.text)
