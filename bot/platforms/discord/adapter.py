"""The Discord adapter."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from dataclasses import replace

from bot.config.platforms import DiscordSettings
from bot.platforms.discord import members
from bot.platforms.discord.content import files_in
from bot.platforms.discord.directory import Directory
from bot.platforms.discord.doctor import diagnose
from bot.platforms.discord.history import History
from bot.platforms.discord.interactions import InteractionRef, Interactions
from bot.platforms.discord.listener import Listener
from bot.platforms.discord.posting import MessagePoster
from bot.platforms.discord.render import TEXT_LIMIT
from bot.platforms.discord.rest import MESSAGE, REACTION, TYPING, Rest, limits_of
from bot.platforms.errors import before_sending
from router.http.client import check_size, read_capped
from router.markdown.dialects import DISCORD
from router.markdown.split import split
from router.messages import Address, Attachment, Departure, Message
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import Action, Finding, Forbidden, Gone, Inlet, Part, Receipt, Rejected


class Discord:
    def __init__(self, settings: DiscordSettings, pacer: Pacer) -> None:
        self._settings = settings
        self._rest = Rest(settings, pacer)
        self._directory = Directory(self._rest)
        self._interactions = Interactions(self._rest, self._directory)
        self._history = History(self._rest, self._directory)
        self._poster = MessagePoster(self._rest, self._directory)

    async def listen(self, inlet: Inlet) -> None:
        self._directory.inlet = inlet
        await Listener(self._settings, self._rest, self._directory, self._interactions, inlet).run()

    def split(self, markdown: str) -> list[str]:
        return split(markdown, DISCORD, TEXT_LIMIT)

    def limits(self, action: Action, address: Address) -> Sequence[Limit]:
        # A card, and the message that is acknowledged, are often in the parent channel of the address's thread.
        channel = (address.thread or address.chat) if action == "send" else address.chat
        if action == "send" and address.thread and not self._directory.channels.get(address.thread):
            # The router waits for this limit too. Waiting inside `send` would hold up other channels' sends.
            return (*limits_of(action, channel), Limit(f"discord:new thread:{address.chat}", 5, 5))
        return limits_of(action, channel)

    async def send(self, part: Part) -> Receipt:
        if part.audience == "direct":
            return await self._send_direct(part)
        if part.respond:
            if receipt := await self._interactions.answer(part):
                return receipt
            if part.audience == "asker":
                # It is too late for an ephemeral answer, and the channel must not see this one.
                return await self._post_in_dm(part, part.user or InteractionRef.read(part.respond).user)
        return await self._poster.post(part)

    async def _send_direct(self, part: Part) -> Receipt:
        try:
            receipt = await self._post_in_dm(part, part.user)
        except Forbidden:
            # Many people refuse DMs from a server's members. An ephemeral answer is just as private.
            if part.respond and (shown := await self._interactions.answer(part)):
                return shown
            raise
        if part.respond:
            await self._interactions.point_to_dm(part)
        return receipt

    async def _post_in_dm(self, part: Part, user: str) -> Receipt:
        with before_sending():
            address = replace(part.address, chat=await self._directory.dm_with(user), thread="")
        reply_to = part.reply_to if address.chat == part.address.chat else ""
        return await self._poster.post(replace(part, address=address, reply_to=reply_to))

    async def edit(self, receipt: Receipt, part: Part) -> None:
        await self._poster.edit(receipt, part)

    async def delete(self, receipt: Receipt) -> None:
        await self._rest.call("DELETE", MESSAGE, receipt.thread or receipt.chat, receipt.message_id)

    async def acknowledge(self, message: Message) -> bool:
        # Unlike a reaction, the typing indicator needs no permission. A command already shows a placeholder.
        if not message.respond:
            await self._rest.call("POST", TYPING, _channel_of(message))
        return bool(message.respond)

    async def react(self, message: Message) -> None:
        if not message.respond:
            await self._rest.call("PUT", REACTION, _channel_of(message), message.id, "\N{EYES}")

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        check_size(attachment.size, max_bytes)
        channel, message, file_id, url = attachment.ref.split(" ", 3)
        try:
            return await read_capped(self._rest.session, url, max_bytes)
        except Rejected:
            # Links expire, and fetching the message again gives a new one.
            try:
                files = files_in(await self._rest.call("GET", MESSAGE, channel, message))
            except (Gone, Forbidden) as error:
                raise Rejected(f"the file's message can no longer be read. {error}") from None
            fresh = next((file["url"] for file in files if file["id"] == file_id), url)
            if fresh == url:
                raise
        return await read_capped(self._rest.session, fresh, max_bytes)

    async def recent(self, address: Address, before: str, count: int) -> list[Message]:
        return await self._history.recent(address, before, count)

    def history(self, address: Address, since: float, until: float) -> AsyncGenerator[Message, None]:
        return self._history.between(address, since, until)

    def left_chat(self, chat: str, users: Sequence[str]) -> AsyncIterator[Departure]:
        return members.left_channel(self._rest, chat, users)

    def left_group(self, group: str, users: Sequence[str]) -> AsyncIterator[Departure]:
        return members.lost_role(self._rest, group, users)

    async def diagnose(self) -> list[Finding]:
        return await diagnose(self._rest)

    async def close(self) -> None:
        await self._rest.session.close()


def _channel_of(message: Message) -> str:
    return message.address.thread if message.in_thread else message.address.chat
