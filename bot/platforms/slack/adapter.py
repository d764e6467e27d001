"""The Slack adapter."""

import contextlib
import heapq
from collections.abc import Sequence

from yarl import URL

from bot.config.platforms import SlackSettings
from bot.platforms.slack import blocks, doctor, sending
from bot.platforms.slack.api import Api, limit_of, messages, scope_fix
from bot.platforms.slack.events import MESSAGE_SUBTYPES, EventParser, author_name, is_ts
from bot.platforms.slack.groups import Groups
from bot.platforms.slack.listener import Listener
from bot.platforms.slack.names import Names
from bot.platforms.slack.text import markup_of, plain
from router.http.client import Json, check_size, read_capped
from router.markdown.dialects import SLACK
from router.markdown.split import split
from router.messages import Address, Attachment, Message
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import Action, Finding, Forbidden, Gone, Inlet, Part, Receipt, Rejected

FILE_HOSTS = (".slack.com", ".slack-gov.com")


class Slack:
    def __init__(self, settings: SlackSettings, pacer: Pacer) -> None:
        self._settings = settings
        self._api = Api(settings, pacer)
        self._names = Names(self._api)

    async def listen(self, inlet: Inlet) -> None:
        me = await self._api.identity()
        groups = Groups(self._api, self._settings.allow_groups)
        await groups.refresh()  # Otherwise the first messages' senders would count as strangers.
        parser = EventParser(me, groups.of_user if self._settings.allow_groups else None, self._names.of)
        await Listener(self._api, inlet, parser, groups, self._names).run()

    def split(self, markdown: str) -> list[str]:
        return split(markdown, SLACK, blocks.TEXT_LIMIT)

    def spelled(self, command: str, in_task_thread: bool) -> str:
        if in_task_thread:  # Slack allows no slash command in a thread.
            return f"!{command[1:]}"
        return command if command.partition(" ")[0] in ("/task", "/crew") else f"/crew {command[1:]}"

    def limits(self, action: Action, address: Address) -> Sequence[Limit]:
        if action == "acknowledge":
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

    async def acknowledge(self, message: Message) -> None:
        if message.source != "message":
            return  # A command or a button press leaves no message to react to.
        with contextlib.suppress(Rejected):  # Such as `already_reacted`.
            await self._api.call("reactions.add", channel=message.address.chat, timestamp=message.id, name="eyes")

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

    async def recent(self, address: Address, before: str, count: int) -> list[tuple[str, str]]:
        if not address.thread:
            return []
        # The id of a command or a button press is not a timestamp, so in that case the whole thread is read.
        latest = before if is_ts(before) else None
        read = messages(self._api.paced, address.chat, address.thread, latest=latest)
        # Keyed by time, since Slack can repeat the root on every page.
        by_time = {float(m["ts"]): m async for m in read if m.get("subtype") in MESSAGE_SUBTYPES and m["ts"] != before}
        last = [by_time[time] for time in reversed(heapq.nlargest(count, by_time))]
        return [(author_name(m) or m.get("user") or m.get("username", ""), plain(markup_of(m))) for m in last]

    async def diagnose(self) -> list[Finding]:
        return await doctor.diagnose(self._api, self._settings.allow_groups)

    async def close(self) -> None:
        await self._names.close()
        await self._api.session.close()
