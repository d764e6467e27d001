"""The Slack adapter."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Sequence

from yarl import URL

from bot.config.platforms import SlackSettings
from bot.platforms.slack import blocks, doctor, members, sending
from bot.platforms.slack.api import Api, limit_of, scope_fix
from bot.platforms.slack.events import EventParser
from bot.platforms.slack.groups import Groups
from bot.platforms.slack.history import History
from bot.platforms.slack.listener import Listener
from bot.platforms.slack.names import Names
from router.http.client import Json, check_size, read_capped
from router.markdown.dialects import SLACK
from router.markdown.split import split
from router.messages import Address, Attachment, Departure, Message
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import Action, Finding, Forbidden, Gone, Inlet, Part, Receipt, Rejected

FILE_HOSTS = (".slack.com", ".slack-gov.com")
HEARD = "I have that. This chat is busy, so my reply may take a moment."


class Slack:
    def __init__(self, settings: SlackSettings, pacer: Pacer) -> None:
        self._settings = settings
        self._api = Api(settings, pacer)
        self._names = Names(self._api)
        self._history = History(self._api, self._names)
        self._commands = settings.task_command, settings.command

    async def listen(self, inlet: Inlet) -> None:
        me = await self._api.identity()
        groups = Groups(self._api, self._settings.allow_groups)
        await groups.refresh()  # Otherwise the first messages' senders would count as strangers.
        parser = EventParser(me, groups.of_user if self._settings.allow_groups else None, self._names, self._commands)
        await Listener(self._api, inlet, parser, groups, self._names).run()

    def split(self, markdown: str) -> list[str]:
        return split(markdown, SLACK, blocks.TEXT_LIMIT)

    def spelled(self, command: str, in_task_thread: bool) -> str:
        if in_task_thread:  # Slack allows no slash command in a thread.
            return f"!{command[1:]}"
        name, space, rest = command.partition(" ")
        registered = dict(zip(("/task", "/crew"), self._commands, strict=True))
        return f"{registered[name]}{space}{rest}" if name in registered else f"{registered['/crew']} {command[1:]}"

    def limits(self, action: Action, address: Address) -> Sequence[Limit]:
        if action in ("acknowledge", "react"):
            return (limit_of("reactions.add"),)
        # Slack allows a message a second in each channel, with short bursts.
        channel = Limit(f"channel:{address.chat}", 3, 3)
        return (channel, limit_of("chat.update")) if action == "edit" else (channel,)

    async def send(self, part: Part) -> Receipt:
        return await sending.send(self._api, part)

    async def edit(self, receipt: Receipt, part: Part) -> None:
        # Without `blocks` Slack may keep the old ones, and without `parse` it escapes links. Metadata is kept as it is.
        content: Json = {"blocks": [], **blocks.content(part)}
        await self._api.call("chat.update", channel=receipt.chat, ts=receipt.message_id, parse="none", **content)

    async def delete(self, receipt: Receipt) -> None:
        if receipt.attachment:
            await self._api.paced("files.delete", file=receipt.attachment.ref)
        else:
            await self._api.paced("chat.delete", channel=receipt.chat, ts=receipt.message_id)

    async def acknowledge(self, message: Message) -> bool:
        if message.source != "message":
            return False  # A command or a button press leaves no message to react to.
        with contextlib.suppress(Rejected):  # Such as `already_reacted`.
            await self._api.call("reactions.add", channel=message.address.chat, timestamp=message.id, name="eyes")
        return True

    async def react(self, message: Message) -> None:
        if not await self.acknowledge(message):
            note = {"text": HEARD, "response_type": "ephemeral", "replace_original": False}
            await self._api.post(message.respond, json=note)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        check_size(attachment.size, max_bytes)
        try:
            file: Json = (await self._api.paced("files.info", file=attachment.ref)).get("file", Json())
        except (Forbidden, Gone) as error:
            raise Rejected(str(error)) from None
        url = file.get("url_private_download") or file.get("url_private", "")
        if not self._is_slack_url(URL(url)):
            raise Rejected("the file is kept outside Slack")
        headers = {"Authorization": f"Bearer {self._api.client.token}"}
        data = await read_capped(self._api.session, url, max_bytes, headers)
        # Slack answers a token that may not read the file with its login page, and a 200.
        if len(data) != file.get("size") and data[:15].lower() == b"<!doctype html>":
            raise Rejected(f"Slack sent its login page instead of the file. {scope_fix('files:read')}")
        return data

    def _is_slack_url(self, url: URL) -> bool:
        """Whether the token may be sent to this URL. Whoever shares a linked file can give it any URL."""
        if not url.absolute:
            return False
        at_slack = url.scheme == "https" and str(url.host).endswith(FILE_HOSTS)
        return at_slack or url.origin() == URL(self._settings.api_url).origin()

    async def recent(self, address: Address, before: str, count: int) -> list[Message]:
        return await self._history.recent(address, before, count)

    def history(self, address: Address, since: float, until: float) -> AsyncGenerator[Message, None]:
        return self._history.between(address.chat, since, until)

    def left_chat(self, chat: str, users: Sequence[str]) -> AsyncIterator[Departure]:
        return members.left_chat(self._api, chat, users)

    def left_group(self, group: str, users: Sequence[str]) -> AsyncIterator[Departure]:
        return members.left_group(self._api, group, users)

    async def diagnose(self) -> list[Finding]:
        return await doctor.diagnose(self._api, self._settings.allow_groups)

    async def close(self) -> None:
        await self._names.close()
        await self._api.session.close()
