"""Ordinary messages: posting one exactly once, in a thread that may not exist yet, and editing it."""

import contextlib
import time
from dataclasses import replace
from functools import partial

from bot.platforms.discord import rest
from bot.platforms.discord.content import attachments_of
from bot.platforms.discord.directory import Channel, Directory
from bot.platforms.discord.render import body_of, matches, thread_name
from bot.platforms.discord.rest import MESSAGE, MESSAGES, PAGE, PERMANENT_ERRORS, Json, Rest, code_of
from bot.platforms.discord.snowflakes import last_id_before
from bot.platforms.errors import before_sending
from router.platforms.protocol import Forbidden, Gone, Part, Receipt, Rejected

NONCE_SECONDS = 60  # Discord promises to remember a nonce for "a few minutes".
CLOCK_SKEW_SECONDS = 10
MAX_PAGES = 20


class MessagePoster:
    def __init__(self, api: Rest, directory: Directory) -> None:
        self._rest, self._directory = api, directory

    async def post(self, part: Part) -> Receipt:
        try:
            return await self._post(part)
        except Gone as error:
            # After `Gone`, the router would post the part in the parent channel, where everyone could read it.
            if part.address.thread and await self._directory.was_private(part.address.thread):
                raise Forbidden(str(error)) from None
            raise

    async def _post(self, part: Part) -> Receipt:
        address = part.address
        with before_sending():
            channel = await (self._thread(part) if address.thread else self._directory.channel(address.chat))
            earlier, searched_all = await self._find_earlier_try(part, channel)
        await self._directory.store_if_private(channel.id)
        try:
            message = earlier or await self._create(part, channel, repeat=not searched_all)
        except Forbidden as error:
            if address.thread and code_of(error) == rest.MISSING_PERMISSIONS:
                raise Gone(str(error)) from None
            raise
        file = next(iter(attachments_of(message, channel.id)), None)
        if not channel.takes_threads:
            return Receipt(message["id"], address.chat, address.thread, attachment=file)
        self._directory.thread_names.put(message["id"], thread_name(part))
        return Receipt(message["id"], address.chat, opens=message["id"], attachment=file)

    async def edit(self, receipt: Receipt, part: Part) -> None:
        if not receipt.message_id:
            raise Gone("a message that only one person sees cannot be edited")
        channel = receipt.thread or receipt.chat
        update = partial(self._rest.call, "PATCH", MESSAGE, channel, receipt.message_id, body=body_of(part))
        try:
            await update()
        except Gone as error:
            if code_of(error) != rest.THREAD_ARCHIVED:
                raise
            try:
                await self._rest.call("PATCH", "/channels/{}", channel, body={"archived": False})
            except Forbidden:
                raise error from None
            await update()

    async def _create(self, part: Part, channel: Channel, *, repeat: bool) -> Json:
        body = body_of(part, repeat=repeat) | {"nonce": part.key, "enforce_nonce": True}
        # A thread has the id of its first message, which is in the parent channel and so cannot be replied to.
        if part.reply_to not in ("", channel.id):
            body["message_reference"] = {"message_id": part.reply_to, "fail_if_not_exists": False}
        try:
            message: Json = await self._rest.call("POST", MESSAGES, channel.id, body=body, file=part.file)
        except (Forbidden, Rejected) as error:
            # A reply needs Read Message History.
            if code_of(error) != rest.REPLY_REFUSED or "message_reference" not in body:
                raise
            return await self._create(replace(part, reply_to=""), channel, repeat=repeat)
        return message

    async def _thread(self, part: Part) -> Channel:
        chat, root = part.address.chat, part.address.thread
        name = self._directory.thread_names.get(root)
        if self._directory.channels.get(root) or not name:
            with contextlib.suppress(Gone):  # The thread has not been created yet.
                return await self._directory.channel(root)
        body = {"name": name or thread_name(part), "auto_archive_duration": 1440}
        try:
            made = await self._rest.call("POST", MESSAGE + "/threads", chat, root, body=body)
        except PERMANENT_ERRORS as error:
            if code_of(error) == rest.THREAD_EXISTS:
                return await self._directory.channel(root)
            if code_of(error) == rest.MISSING_ACCESS:
                raise
            raise Gone(f"no thread can be made here. {error}") from None
        return self._directory.add_channel(made)

    async def _find_earlier_try(self, part: Part, channel: Channel) -> tuple[Json | None, bool]:
        """Search history for an earlier try whose nonce may have expired. Also says whether the search was complete."""
        if part.unsure_since is None or time.time() - part.unsure_since < NONCE_SECONDS:
            return None, True
        me, after = await self._directory.own_id(), last_id_before(part.unsure_since - CLOCK_SKEW_SECONDS)
        for _ in range(MAX_PAGES):
            try:
                page = await self._rest.page_after(channel.id, after)
            except Forbidden:
                break
            for message in page:
                replied_to = (message.get("message_reference") or {}).get("message_id", part.reply_to)
                if message["author"]["id"] == me and replied_to == part.reply_to and matches(message, part):
                    return message, True
            if len(page) < PAGE:
                return None, True
            after = int(page[-1]["id"])
        return None, False
