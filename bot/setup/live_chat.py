"""Trying each thing that crewline does in a chat, in that chat."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from agents.board import cards
from bot.config.schema import Config
from bot.inbound.message_router import MessageRouter
from bot.platforms import adapters
from router.failures import Misconfigured
from router.gateway.gateway import Gateway
from router.inbox import presses
from router.messages.types import STAMP_MARK, Address, Button, File
from router.outbox.channel import Channel
from router.platforms.protocol import Action, Deletes, Downloads, Finding, Part, Receipt, SendError, Throttled
from router.store import Database, leases
from router.store.opening import open_database

T = TypeVar("T")
PRESS_SECONDS = 60.0
LONGEST_WAIT = 30
FIX = "Check that the bot is in that chat, and has the rights that its platform's page lists."


async def check(config: Config, address: Address) -> AsyncIterator[Finding]:
    async with _connected(config, address.platform) as (db, channel):
        trial = _Trial(db, channel, address)
        try:
            yield (posted := await _finding("Posting", trial.post))
            if posted.state == "ok":
                steps = {"Editing": trial.edit, "Thread": trial.reply, "File": trial.upload, "Button": trial.press}
                for subject, step in steps.items():
                    yield await _finding(subject, step)
        finally:  # Also after Ctrl-C.
            cleaned = await _finding("Cleaning up", trial.clean_up)
        if posted.state == "ok":
            yield cleaned


@asynccontextmanager
async def _connected(config: Config, name: str) -> AsyncIterator[tuple[Database, Channel]]:
    """A gateway on the real database. It stands by if the service is running, and else stores what people send."""
    db, node, access = await open_database(config.store.url), f"doctor-{secrets.token_hex(4)}", config.access()
    channel = Channel(db, name, *adapters.build(name, config.platforms[name]))
    gateway = Gateway(db, access, channel, MessageRouter(db, config, access), cards.describe)
    serving = asyncio.create_task(gateway.run(node))
    try:
        yield db, channel
    finally:
        serving.cancel()
        await asyncio.wait([serving])
        async with db.transaction() as tx:
            await leases.release(tx, [node])
        await channel.platform.close()
        await db.close()


class _NotSeen(Exception):
    """Nothing failed, but the step was not seen to work."""


async def _finding(subject: str, step: Callable[[], Awaitable[str]]) -> Finding:
    try:
        return Finding(subject, "ok", await step())
    except _NotSeen as why:
        return Finding(subject, "warning", *why.args)
    except (SendError, Misconfigured) as error:
        return Finding(subject, "failed", str(error), FIX)


class _Trial:
    def __init__(self, db: Database, channel: Channel, address: Address) -> None:
        self._db, self._channel, self._platform, self._address = db, channel, channel.platform, address
        self._sent: list[Receipt] = []
        self._command = f"/whoami{STAMP_MARK}{secrets.token_hex(4)}"

    def _part(self, text: str = "", **more: Any) -> Part:
        return Part(secrets.token_hex(10), self._address, self._platform.split(text)[0] if text else "", **more)

    def _opening(self, text: str) -> Part:
        return self._part(f"{text} Please press the button.", buttons=(Button("It works", self._command),))

    async def _call(self, action: Action, call: Callable[[], Awaitable[T]]) -> T:
        await self._channel.pacer.room(self._platform.limits(action, self._address))
        with self._channel.calling(action, self._address):
            try:
                return await call()
            except Throttled as throttled:
                await asyncio.sleep(min(throttled.seconds, LONGEST_WAIT))
                return await call()

    async def _send(self, part: Part) -> Receipt:
        self._sent.append(receipt := await self._call("send", partial(self._platform.send, part)))
        return receipt

    async def post(self) -> str:
        await self._send(self._opening("`crewline doctor` is checking this chat."))
        return f"A message with a button is in {self._address.place}. Press that button."

    async def edit(self) -> str:
        if not self._channel.edits:
            raise _NotSeen("This platform has no edits, so cards are not updated there.")
        edited = self._opening("`crewline doctor` has edited this message.")
        await self._call("edit", partial(self._channel.edits.edit, self._sent[0], edited))
        return "The message was edited."

    async def reply(self) -> str:
        first = self._sent[0]
        self._address = replace(self._address, chat=first.chat, thread=first.opens or first.thread)
        reply = await self._send(self._part("This is a reply.", reply_to="" if first.opens else first.message_id))
        if first.opens and not reply.thread:
            raise SendError("The reply landed in the chat, and not in a thread.")
        return "A thread was opened." if first.opens else "A reply quotes the message, since threads cannot start here."

    async def upload(self) -> str:
        file = File("doctor.txt", "text/plain", f"crewline doctor {secrets.token_hex(16)}\n".encode())
        attachment = (await self._send(self._part(file=file))).attachment
        if not (attachment and isinstance(self._platform, Downloads)):
            raise _NotSeen("A file was uploaded, but the platform gave no way to read it back.")
        if await self._platform.download(attachment, 1 << 20) != file.data:
            raise SendError("A file was uploaded, but other bytes came back.")
        return "A file was uploaded, and came back the same."

    async def press(self) -> str:
        pressed = self._db.signals.until(partial(presses.has_arrived, self._db, self._command), every=0.2)
        try:
            await asyncio.wait_for(pressed, PRESS_SECONDS)
        except TimeoutError:
            fix = "If someone pressed it, check that the config lets them in, and that the platform delivers presses."
            raise _NotSeen(f"No press arrived in {PRESS_SECONDS:.0f} s.", fix) from None
        return "A press arrived."

    async def clean_up(self) -> str:
        if not isinstance(self._platform, Deletes):
            raise _NotSeen("This platform lets no bot delete a message, so they stay.")
        for receipt in reversed(self._sent):
            await self._call("edit", partial(self._platform.delete, receipt))
        return "The messages were deleted."
