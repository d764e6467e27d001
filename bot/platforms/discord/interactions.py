"""Answering a command or a button press through its interaction token.

Discord shows a placeholder for a deferred interaction, and the first reply fills it. Only Discord knows whether
that has happened, since another process may have sent that reply.
"""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field, replace

from bot.platforms.caching import LruCache
from bot.platforms.discord.directory import Directory
from bot.platforms.discord.render import EPHEMERAL, LOADING, body_of, matches, thread_name
from bot.platforms.discord.rest import ALREADY_ANSWERED, InteractionExpired, Json, Rest, code_of
from bot.platforms.discord.snowflakes import time_of
from router.messages.types import Audience, Message
from router.platforms.protocol import Gone, NotSent, Part, Receipt, Rejected, SendError, UnknownOutcome

TOKEN_SECONDS = 15 * 60
FIRST_RESPONSE_SECONDS = 3 + 2  # Discord allows 3 s, and our clock may be off.
_DEFER, _DISMISS, _SUGGEST = 5, 6, 8
_WEBHOOK = "/webhooks/{}/{}"
_ORIGINAL = _WEBHOOK + "/messages/@original"


@dataclass(frozen=True, slots=True)
class InteractionRef:
    """What is needed to answer an interaction. It is stored as text in `Message.respond`."""

    application: str
    id: str
    user: str
    takes_threads: bool
    token: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.application}:{self.id}:{self.user}:{self.takes_threads:d}:{self.token}"

    @classmethod
    def read(cls, respond: str) -> "InteractionRef":
        application, interaction, user, takes_threads, token = respond.split(":", 4)
        return cls(application, interaction, user, takes_threads == "1", token)

    @property
    def age(self) -> float:
        return time.time() - time_of(self.id)

    @property
    def webhook(self) -> tuple[str, str]:
        return self.application, self.token


@dataclass(slots=True)
class _State:
    """What this process knows of one interaction."""

    received: bool = False
    deferred: bool = False
    filled_by: str | None = None
    """The key of the part that fills the placeholder. Empty if the placeholder is gone."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Interactions:
    def __init__(self, rest: Rest, directory: Directory) -> None:
        self._rest, self._directory = rest, directory
        self._states: LruCache[_State] = LruCache(2000)

    def expect(self, message: Message) -> None:
        """Call this before storing the message, since its reply may be sent before `accept` returns."""
        self._state(message.id).received = True

    async def confirm(self, message: Message, audience: Audience | None) -> None:
        """Give the first response to an interaction that is now stored."""
        ref, state = InteractionRef.read(message.respond), self._state(message.id)
        async with state.lock:
            if state.deferred:
                return
            if audience:
                await self._defer(ref, state, private=audience != "chat")
            elif message.source == "button":
                await self._respond(ref.id, ref.token, {"type": _DISMISS})
                state.deferred, state.filled_by = True, ""
            # A command cannot be dismissed, and Discord shows an unanswered one as a failure.
            elif await self._defer(ref, state, private=True):
                await self._remove_placeholder(ref, state)

    async def suggest(self, interaction: Json, choices: list[Json]) -> None:
        await self._respond(interaction["id"], interaction["token"], {"type": _SUGGEST, "data": {"choices": choices}})

    async def answer(self, part: Part) -> Receipt | None:
        """Returns None if the part must be an ordinary message: the token expired, or it is a later public part."""
        ref = InteractionRef.read(part.respond)
        if ref.age > TOKEN_SECONDS:
            return None
        try:
            if receipt := await self._fill_placeholder(ref, part):
                return receipt
            return await self._follow_up(ref, part) if part.audience != "chat" else None
        except InteractionExpired:
            return None

    async def point_to_dm(self, part: Part) -> None:
        """Stop the placeholder from waiting for a reply that went to the person's DM."""
        ref = InteractionRef.read(part.respond)
        note = Part(part.key, part.address, "I sent you a direct message.", audience="asker")
        if ref.age <= TOKEN_SECONDS:
            with contextlib.suppress(SendError):  # The reply itself was delivered, so this note may fail.
                await self._fill_placeholder(ref, note)

    def _state(self, interaction_id: str) -> _State:
        return self._states.get(interaction_id) or self._states.put(interaction_id, _State())

    async def _fill_placeholder(self, ref: InteractionRef, part: Part) -> Receipt | None:
        state, private = self._state(ref.id), part.audience != "chat"
        async with state.lock:
            if state.filled_by is None:
                original = await self._original(ref, state, private)
                if original is None:
                    state.filled_by = ""
                    return None
                flags = original.get("flags", state.deferred * LOADING | private * EPHEMERAL)
                if not flags & LOADING:
                    if part.unsure_since is None or not matches(original, part):
                        return None
                    return self._receipt(ref, part, original)
                if bool(flags & EPHEMERAL) != private:
                    # A placeholder's audience cannot change, and a follow-up would inherit it.
                    await self._remove_placeholder(ref, state)
                    return None
                state.filled_by = part.key
            if state.filled_by != part.key:
                return None
            try:
                filled = await self._rest.call("PATCH", _ORIGINAL, *ref.webhook, body=body_of(part), file=part.file)
            except Rejected:
                state.filled_by = None
                raise
            except Gone:
                return None  # Someone deleted the placeholder.
            return self._receipt(ref, part, filled)

    async def _original(self, ref: InteractionRef, state: _State, private: bool) -> Json | None:
        """The first response as it now stands, or None if it was deleted."""
        try:
            # The listener may not have deferred the interaction yet, or may have been killed before it could.
            if not state.deferred and (state.received or ref.age < FIRST_RESPONSE_SECONDS):
                await self._defer(ref, state, private=private)
            original: Json = await self._rest.call("GET", _ORIGINAL, *ref.webhook)
            return original
        except UnknownOutcome as error:
            raise NotSent(str(error)) from None
        except Gone:
            return None

    async def _defer(self, ref: InteractionRef, state: _State, *, private: bool) -> bool:
        """Returns False if the interaction already has a first response, or it is too late for one."""
        try:
            await self._respond(ref.id, ref.token, {"type": _DEFER, "data": {"flags": private * EPHEMERAL}})
        except (Rejected, InteractionExpired) as error:
            if isinstance(error, Rejected) and code_of(error) != ALREADY_ANSWERED:
                raise
            state.deferred = True
            return False
        state.deferred = True
        return True

    async def _respond(self, interaction_id: str, token: str, body: Json) -> None:
        await self._rest.call("POST", "/interactions/{}/{}/callback", interaction_id, token, body=body)

    async def _remove_placeholder(self, ref: InteractionRef, state: _State) -> None:
        await self._rest.call("DELETE", _ORIGINAL, *ref.webhook)
        state.filled_by = ""

    async def _follow_up(self, ref: InteractionRef, part: Part) -> Receipt:
        # An ephemeral message has no nonce and is not in history, so a second try can only be marked as a repeat.
        body = body_of(part, repeat=part.unsure_since is not None)
        body["flags"] |= EPHEMERAL
        sent = await self._rest.call("POST", _WEBHOOK, *ref.webhook, body=body, file=part.file)
        return self._receipt(ref, part, sent)

    def _receipt(self, ref: InteractionRef, part: Part, message: Json) -> Receipt:
        chat, channel = part.address.chat, message["channel_id"]
        receipt = Receipt("", chat, "" if channel == chat else channel)
        if part.audience != "chat":
            return receipt
        if ref.takes_threads:
            self._directory.thread_names.put(message["id"], thread_name(part))
        return replace(receipt, message_id=message["id"], opens=message["id"] if ref.takes_threads else "")
