"""Parsing Slack's payloads into messages."""

import re
import time
from collections.abc import Mapping
from typing import Any

from bot.platforms.slack.api import Identity
from bot.platforms.slack.names import name_in
from bot.platforms.slack.text import NameOf, forwarded_text, markup_of, no_names, plain
from router.http.client import Json
from router.messages import Address, Attachment, Message, Sender

# The other subtypes are edits, deletions and notices such as "joined the channel".
MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message", "bot_message")


def is_dm(chat: str) -> bool:
    return chat.startswith("D")


def is_ts(message_id: str) -> bool:
    """Whether it is the id of a posted message, rather than of a command or a press."""
    return re.fullmatch(r"\d+\.\d+", message_id) is not None


class EventParser:
    """Each method returns None for a payload that is not for the bot, and raises one of `PARSE_ERRORS` if malformed."""

    def __init__(
        self, me: Identity, groups: Mapping[str, tuple[str, ...]] | None = None, name_of: NameOf = no_names
    ) -> None:
        """`groups` maps people to their user groups, and is None if none are configured."""
        self._me, self._groups, self._name_of = me, groups, name_of
        self._mention = re.compile(rf"<@{re.escape(me.user)}(?:\|[^<>]*)?>[,:]? ?")

    def event(self, payload: Json) -> Message | None:
        event = payload["event"]
        if event["type"] not in ("message", "app_mention"):
            return None
        return self.message(event, _string(event["channel"]), bool(payload.get("is_ext_shared_channel")))

    def message(self, event: Json, chat: str, shared: bool) -> Message | None:
        """The result is the same for a `message` event, an `app_mention` event and an item from history."""
        if event.get("subtype") not in MESSAGE_SUBTYPES or self._me.wrote(event):
            return None
        ts, root = _ts(event["ts"]), _thread_root(event)
        markup, mentions = self._mention.subn("", markup_of(event))
        addressed = is_dm(chat) or mentions > 0 or event.get("type") == "app_mention"
        if not addressed and not root:
            return None
        return Message(
            id=ts,
            address=self._address(chat, root, ts),
            sender=self._author(event, shared),
            time=float(ts),
            text=plain(markup, self._name_of),
            attachments=_attachments(event),
            direct=is_dm(chat),
            addressed=addressed,
            in_thread=bool(root),
            quoted=forwarded_text(event),
            chat_name=self._chat_name(chat),
        )

    def command(self, payload: Json) -> Message:
        name, text = _string(payload["command"]), plain(payload.get("text", ""), self._name_of)
        chat = _string(payload["channel_id"])
        return Message(
            id=_string(payload["trigger_id"]),
            address=self._address(chat),
            sender=self._sender(payload["user_id"], payload.get("user_name"), payload["team_id"] != self._me.team),
            time=time.time(),
            text=f"/{text.lstrip('/!') or 'help'}" if name == "/crew" else f"{name} {text}".rstrip(),
            source="command",
            # Slack does not say whether a DM is the bot's or other people's. Either way the others see neither the
            # command nor an answer: the bot cannot post there, and it uses a response URL only for the asker.
            direct=is_dm(chat),
            respond=_string(payload["response_url"]),
            chat_name=self._chat_name(chat),
        )

    def press(self, payload: Json) -> Message | None:
        action, container = payload["actions"][0], payload["container"]
        if action["type"] != "button" or not action.get("value", "").startswith("/"):
            return None
        ts, chat = _ts(container["message_ts"]), _string(container["channel_id"])
        thread_ts = container.get("thread_ts") or payload.get("message", {}).get("thread_ts")
        root = _thread_root({"ts": ts, "thread_ts": thread_ts})
        return Message(
            id=_string(payload["trigger_id"]),
            # An ephemeral message cannot start a thread.
            address=self._address(chat, root, "" if container.get("is_ephemeral") else ts),
            sender=self._actor(payload),
            time=float(action["action_ts"]),
            text=action["value"],
            source="button",
            direct=is_dm(chat),
            in_thread=bool(root),
            reply_to=ts,
            respond=_string(payload["response_url"]),
            chat_name=self._chat_name(chat),
        )

    def shortcut(self, payload: Json) -> Message:
        selected, chat = payload["message"], _string(payload["channel"]["id"])
        ts, root = _ts(selected["ts"]), _thread_root(selected)
        return Message(
            id=_string(payload["trigger_id"]),
            address=self._address(chat, root or ts),
            sender=self._actor(payload),
            time=float(payload["action_ts"]),
            text=f"/task -- {plain(self._mention.sub('', markup_of(selected)))}".rstrip(),
            attachments=_attachments(selected),
            source="command",
            direct=is_dm(chat),
            in_thread=bool(root),
            respond=_string(payload["response_url"]),
            chat_name=self._chat_name(chat),
        )

    def _address(self, chat: str, root: str = "", ts: str = "") -> Address:
        return Address("slack", self._me.team, chat, root or ("" if is_dm(chat) else ts), self._me.host)

    def _chat_name(self, chat: str) -> str:
        name = "" if is_dm(chat) else self._name_of(chat)
        return name and f"#{name}"

    def _author(self, event: Json, shared: bool) -> Sender:
        user = event.get("user") or event["bot_id"]
        # A message with files may name its author's workspace only on the files.
        uploaded = (file.get("user_team") for file in event.get("files", ()) if file.get("user") == user)
        team = event.get("user_team") or event.get("team") or next(uploaded, None)
        bot = bool(event.get("bot_id")) or user == "USLACKBOT"
        return self._sender(user, author_name(event), team != self._me.team if team else shared, bot)

    def _actor(self, payload: Json) -> Sender:
        user = payload["user"]
        team = user.get("team_id") or payload["team"]["id"]
        return self._sender(user["id"], user.get("username"), team != self._me.team)

    def _sender(self, user: Any, name: Any, outsider: bool, bot: bool = False) -> Sender:
        groups = None if self._groups is None else self._groups.get(user, ())
        known = self._name_of(user) if _string(user).startswith(("U", "W")) else ""
        return Sender(user, known or str(name or ""), groups, outsider, bot)


def author_name(message: Json) -> str:
    return name_in(message.get("user_profile") or message.get("bot_profile") or {})


def _thread_root(message: Json) -> str:
    """The root of the thread that a message replies in. Empty for a root, whose `thread_ts` is its own `ts`."""
    root = message.get("thread_ts")
    return _ts(root) if root and root != message["ts"] else ""


def _attachments(message: Json) -> tuple[Attachment, ...]:
    # Only the id is always present: a file from another organisation comes without its details.
    return tuple(
        Attachment(
            name=_string(file.get("name") or file["id"]),
            media_type=_string(file.get("mimetype") or "application/octet-stream"),
            size=int(file.get("size") or 0),
            ref=_string(file["id"]),
        )
        for file in message.get("files", ())
        if file.get("mode") != "tombstone"
    )


def _string(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f"expected a string, not {value!r:.40}")
    return value


def _ts(value: str) -> str:
    if not is_ts(value):
        raise ValueError(f"expected a timestamp, not {value!r:.40}")
    return value
