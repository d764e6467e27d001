"""Delivering one part: as a message, as a file, or to the asker alone."""

from bot.platforms.errors import before_sending
from bot.platforms.slack import blocks
from bot.platforms.slack.api import PAGE, Api, messages
from bot.platforms.slack.events import is_dm, is_ts
from router.http.client import Json
from router.messages import Attachment, File
from router.platforms.protocol import Forbidden, Gone, NotSent, Part, Receipt, Rejected, UnknownOutcome

EVENT_TYPE = "crewline_part"
CLOCK_SKEW_SECONDS = 120
"""How far Slack's clock may be behind ours, in seconds, for a lookup to still find a message."""


async def send(api: Api, part: Part) -> Receipt:
    chat, thread = part.address.chat, part.address.thread
    private = part.audience == "asker" and bool(part.user)
    # A file cannot be ephemeral.
    if part.audience == "direct" or (private and part.file and not is_dm(chat)):
        return await _post(api, part, await _dm_with(api, part), "")
    if not private:
        return await _post(api, part, chat, thread)
    if is_dm(chat):
        try:
            return await _post(api, part, chat, thread)
        except Forbidden:
            # A command can come from other people's DM, where only its response URL works.
            if not part.respond or part.file:
                raise
    return await _send_ephemeral(api, part)


async def _dm_with(api: Api, part: Part) -> str:
    if not part.file and part.unsure_since is None:
        return part.user  # chat.postMessage takes a user's id; uploads and history need the DM's.
    opened = await api.paced("conversations.open", users=part.user)
    return str(opened.get("channel", Json()).get("id", part.user))


async def _post(api: Api, part: Part, chat: str, thread: str) -> Receipt:
    since = part.unsure_since
    if since is not None and (found := await _find_earlier_try(api, part.key, chat, thread, since)):
        return Receipt("", chat, thread) if part.file else _receipt(chat, found["ts"], found)
    if part.file:
        # Slack shares the file a moment later, and does not say in which message.
        return Receipt("", chat, thread, attachment=await _upload(api, part, part.file, chat, thread))
    posted = await api.call(
        "chat.postMessage",
        channel=chat,
        metadata={"event_type": EVENT_TYPE, "event_payload": {"key": part.key}},
        unfurl_links=False,
        unfurl_media=False,
        **_in_thread(thread),
        **blocks.content(part),
    )
    return _receipt(posted["channel"], posted["ts"], posted["message"])


def _receipt(chat: str, ts: str, message: Json) -> Receipt:
    # The thread is taken from Slack's answer: if the root was deleted, Slack silently posts at the top level.
    thread = message.get("thread_ts", ts)
    return Receipt(ts, chat, opens=ts) if thread == ts else Receipt(ts, chat, thread)


def _in_thread(thread: str) -> Json:
    return {"thread_ts": thread} if thread else {}


async def _find_earlier_try(api: Api, key: str, chat: str, thread: str, since: float) -> Json | None:
    """Our clock may have been fast at `since`, so a whole thread, or a chat's latest page, is always searched."""
    try:
        me, searched = await api.identity(), 0
        async for message in messages(api.paced, chat, thread, include_all_metadata=1):
            if me.wrote(message) and key in _keys(message):
                return message
            if (searched := searched + 1) >= PAGE and not thread and float(message["ts"]) < since - CLOCK_SKEW_SECONDS:
                break
    except Gone:
        return await _find_earlier_try(api, key, chat, "", since) if thread else None
    except (NotSent, Rejected) as error:
        raise UnknownOutcome(f"could not look for the earlier try: {error}") from None
    return None


def _keys(message: Json) -> list[str]:
    tagged = message.get("metadata", {}).get("event_payload", {}).get("key")
    return [tagged, *(block.get("block_id") for block in message.get("blocks", ()))]


async def _upload(api: Api, part: Part, file: File, chat: str, thread: str) -> Attachment:
    if not file.data:
        raise Rejected("Slack does not take an empty file")
    with before_sending():  # No one sees a file before the last step.
        ticket = await api.paced("files.getUploadURLExternal", filename=file.name, length=len(file.data))
        if (status := await api.post(ticket["upload_url"], data=file.data)) != 200:
            raise NotSent(f"Slack answered the upload with HTTP {status}")
    files, caption = [{"id": ticket["file_id"], "title": file.name}], blocks.caption(part, file.name)
    await api.paced("files.completeUploadExternal", files=files, channel_id=chat, blocks=caption, **_in_thread(thread))
    return Attachment(file.name, file.media_type, len(file.data), ticket["file_id"])


async def _send_ephemeral(api: Api, part: Part) -> Receipt:
    """An ephemeral message cannot be looked up, so a second try is marked as a possible repeat."""
    chat, thread = part.address.chat, part.address.thread
    # Slack hides an ephemeral message in a thread that has no replies yet. If this answers a reply, the thread has one.
    if part.reply_to == thread or not is_ts(part.reply_to):
        thread = ""
    body = blocks.content(part, repeat=part.unsure_since is not None) | _in_thread(thread)
    # A response URL works where the bot is not a member, but only five times and for half an hour.
    response = body | {"response_type": "ephemeral", "replace_original": False}
    if not part.respond or await api.post(part.respond, json=response) != 200:
        await api.paced("chat.postEphemeral", channel=chat, user=part.user, **body)
    return Receipt("", chat, thread)
