"""Answering a command or a press in place.

Discord shows a placeholder for a deferred interaction, and the first reply fills it. Only Discord knows whether
that has happened, since another process may have sent that reply.
"""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field, replace
from typing import Any

from discord.http import Route

from bot.platforms.discord.directory import Directory, Recent
from bot.platforms.discord.render import EPHEMERAL, LOADING, body_of, shows, thread_name
from bot.platforms.discord.rest import ALREADY_ANSWERED, DEAD_INTERACTION, Json, Rest, code_of
from bot.platforms.discord.snowflakes import time_of
from router.messages import Audience, Message
from router.platform import Gone, NotSent, Part, Receipt, Rejected, SendError, UnknownOutcome

TOKEN_SECONDS = 15 * 60
FIRST_RESPONSE_SECONDS = 3 + 2  # Discord's three, and two for our clock.
_DEFER, _DISMISS, _SUGGEST = 5, 6, 8
_WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"
_ORIGINAL = _WEBHOOK + "/messages/@original"


@dataclass(frozen=True, slots=True)
class Ticket:
    """What `Message.respond` holds."""

    application: str
    id: str
    user: str
    takes_threads: bool
    token: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.application}:{self.id}:{self.user}:{self.takes_threads:d}:{self.token}"

    @classmethod
    def read(cls, respond: str) -> "Ticket":
        application, interaction, user, takes_threads, token = respond.split(":", 4)
        return cls(application, interaction, user, takes_threads == "1", token)

    @property
    def age(self) -> float:
        return time.time() - time_of(self.id)

    def route(self, method: str, path: str) -> Route:
        return Route(method, path, webhook_id=self.application, webhook_token=self.token)


@dataclass(slots=True)
class _Progress:
    """What this process knows of one interaction."""

    received: bool = False
    deferred: bool = False
    filled_by: str | None = None
    """The key of the part that has the placeholder; empty if there is no placeholder left to have."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Interactions:
    def __init__(self, rest: Rest, directory: Directory) -> None:
        self._rest, self._directory = rest, directory
        self._known: Recent[_Progress] = Recent(2000)

    def expect(self, message: Message) -> None:
        """Call before storing it, since its reply may be sent before `accept` has returned."""
        self._progress(message.id).received = True

    async def confirm(self, message: Message, audience: Audience | None) -> None:
        """Give the first response to an interaction that is now stored."""
        ticket, progress = Ticket.read(message.respond), self._progress(message.id)
        async with progress.lock:
            if progress.deferred:
                return
            if audience:
                await self._defer(ticket, progress, private=audience != "chat")
            elif message.source == "button":
                await self._call_back(ticket.id, ticket.token, {"type": _DISMISS})
                progress.deferred, progress.filled_by = True, ""
            # A command cannot be dismissed, and left alone it would show as a failure.
            elif await self._defer(ticket, progress, private=True):
                await self._remove_placeholder(ticket, progress)

    async def suggest(self, interaction: Json, choices: list[Json]) -> None:
        await self._call_back(interaction["id"], interaction["token"], {"type": _SUGGEST, "data": {"choices": choices}})

    async def answer(self, part: Part) -> Receipt | None:
        """None if the part has to be an ordinary message: it is public and not the first, or the token is dead."""
        ticket = Ticket.read(part.respond)
        if ticket.age > TOKEN_SECONDS:
            return None
        try:
            if receipt := await self._fill(ticket, part):
                return receipt
            return await self._follow_up(ticket, part) if part.audience != "chat" else None
        except Gone as error:
            if code_of(error) not in DEAD_INTERACTION:
                raise
            return None

    async def point_to_dm(self, part: Part) -> None:
        """Stop the placeholder from waiting for a reply that went to the person's DM."""
        ticket = Ticket.read(part.respond)
        note = Part(part.key, part.address, "I sent you a direct message.", audience="asker")
        if ticket.age <= TOKEN_SECONDS:
            with contextlib.suppress(SendError):  # The reply itself has arrived.
                await self._fill(ticket, note)

    def _progress(self, interaction_id: str) -> _Progress:
        return self._known.get(interaction_id) or self._known.put(interaction_id, _Progress())

    async def _fill(self, ticket: Ticket, part: Part) -> Receipt | None:
        progress, private = self._progress(ticket.id), part.audience != "chat"
        async with progress.lock:
            if progress.filled_by is None:
                original = await self._original(ticket, progress, private)
                if original is None:
                    progress.filled_by = ""
                    return None
                flags = original.get("flags", progress.deferred * LOADING | private * EPHEMERAL)
                if not flags & LOADING:
                    if part.unsure_since is None or not shows(original, part):
                        return None
                    return self._receipt(ticket, part, original)
                if bool(flags & EPHEMERAL) != private:
                    # Who sees the placeholder is fixed, and a follow-up would only take its place.
                    await self._remove_placeholder(ticket, progress)
                    return None
                progress.filled_by = part.key
            if progress.filled_by != part.key:
                return None
            try:
                filled = await self._rest.request(ticket.route("PATCH", _ORIGINAL), json=body_of(part), file=part.file)
            except Rejected:
                progress.filled_by = None
                raise
            except Gone as error:
                if code_of(error) in DEAD_INTERACTION:
                    raise
                return None  # Someone deleted the placeholder.
            return self._receipt(ticket, part, filled)

    async def _original(self, ticket: Ticket, progress: _Progress, private: bool) -> Json | None:
        """The first response as it now stands, or None if it was deleted."""
        try:
            # The listener may not have got to it yet, or may have been killed.
            if not progress.deferred and (progress.received or ticket.age < FIRST_RESPONSE_SECONDS):
                await self._defer(ticket, progress, private=private)
            original: Json = await self._rest.request(ticket.route("GET", _ORIGINAL))
        except UnknownOutcome as error:
            raise NotSent(str(error)) from None
        except Gone as error:
            if code_of(error) in DEAD_INTERACTION:
                raise
            return None
        return original

    async def _defer(self, ticket: Ticket, progress: _Progress, *, private: bool) -> bool:
        """False if it has had its first response already, or it is too late for one."""
        try:
            await self._call_back(ticket.id, ticket.token, {"type": _DEFER, "data": {"flags": private * EPHEMERAL}})
        except (Rejected, Gone) as error:
            if code_of(error) not in (ALREADY_ANSWERED, *DEAD_INTERACTION):
                raise
            progress.deferred = True
            return False
        progress.deferred = True
        return True

    async def _call_back(self, interaction_id: str, token: str, body: dict[str, Any]) -> None:
        path = "/interactions/{webhook_id}/{webhook_token}/callback"
        await self._rest.request(Route("POST", path, webhook_id=interaction_id, webhook_token=token), json=body)

    async def _remove_placeholder(self, ticket: Ticket, progress: _Progress) -> None:
        await self._rest.request(ticket.route("DELETE", _ORIGINAL))
        progress.filled_by = ""

    async def _follow_up(self, ticket: Ticket, part: Part) -> Receipt:
        # It takes no nonce, and no history holds it.
        body = body_of(part, repeat=part.unsure_since is not None)
        body["flags"] |= EPHEMERAL
        sent = await self._rest.request(ticket.route("POST", _WEBHOOK), json=body, file=part.file)
        return self._receipt(ticket, part, sent)

    def _receipt(self, ticket: Ticket, part: Part, message: Json) -> Receipt:
        chat, channel = part.address.chat, message["channel_id"]
        receipt = Receipt("", chat, "" if channel == chat else channel)
        if part.audience != "chat":
            return receipt
        if ticket.takes_threads:
            self._directory.topics.put(message["id"], thread_name(part))
        return replace(receipt, message_id=message["id"], opens=message["id"] if ticket.takes_threads else "")
