"""Parsing Slack's payloads into messages."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bot.platforms.incoming import more_after, task_from
from bot.platforms.slack.api import Identity
from bot.platforms.slack.content import files_of, markup_of, quotes_of, string
from bot.platforms.slack.names import Known, Names, name_in
from bot.platforms.slack.text import plain
from router.http.client import Json
from router.messages import Address, Departure, Message, Sender
from router.messages.types import Quote

# The other subtypes are edits, deletions and notices such as "joined the channel".
MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
NO_PREVIEW = Quote("[Slack did not pass on the linked message. The person can forward it.]", kind="preview")
_PERMALINK = re.compile(r"slack\.com/archives/\w+/p\d+")


def is_dm(chat: str) -> bool:
    return chat.startswith("D")


def is_ts(message_id: str) -> bool:
    """Whether it is the id of a posted message, rather than of a command or a press."""
    return re.fullmatch(r"\d+\.\d+", message_id) is not None


class EventParser:
    """Each method returns None for a payload that is not for the bot, and raises one of `PARSE_ERRORS` if malformed."""

    def __init__(
        self,
        me: Identity,
        groups: Mapping[str, tuple[str, ...]] | None = None,
        names: Names | None = None,
        commands: tuple[str, str] = ("/task", "/crew"),
    ) -> None:
        """`groups` maps people to their user groups, and is None if none are configured."""
        self._me, self._groups, self._names = me, groups, names
        self._task_command, self._command = commands
        self._mention = re.compile(rf"<@{re.escape(me.user)}(?:\|[^<>]*)?>[,:]? ?")

    def event(self, payload: Json) -> Message | Departure | None:
        event = payload["event"]
        if event["type"] == "member_left_channel":
            return Departure(string(event["user"]), "chat", string(event["channel"]))
        if event["type"] == "user_change" and event["user"].get("deleted"):
            return Departure(string(event["user"]["id"]), "account")
        if event["type"] not in ("message", "app_mention"):
            return None
        message = self.message(event, string(event["channel"]), payload.get("is_ext_shared_channel"))
        # An edit that mentions the bot raises `app_mention` again.
        return replace(message, edited_at=float(event["edited"]["ts"])) if message and "edited" in event else message

    def message(self, event: Json, chat: str, shared: bool | None) -> Message | None:
        """The result is the same for a `message` event, an `app_mention` event and an item from history."""
        if event.get("subtype") not in MESSAGE_SUBTYPES or self._me.wrote(event):
            return None
        markup, mentions = self._mention.subn("", markup_of(event))
        addressed = is_dm(chat) or mentions > 0 or event.get("type") == "app_mention"
        # Other talk matters only as a piece of a paste, so no name is looked up for it.
        parser = self if addressed or _thread_root(event) else EventParser(self._me)
        message = parser._read(event, markup, chat, shared)
        missing = _PERMALINK.search(markup) and not any(quote.kind == "forward" for quote in message.quotes)
        return replace(message, addressed=addressed, quotes=message.quotes + (NO_PREVIEW,) * bool(missing))

    def earlier(self, item: Json, chat: str) -> Message:
        """Any message of the history, the bot's own too."""
        return self._read(item, markup_of(item), chat, None)

    def _read(self, event: Json, markup: str, chat: str, shared: bool | None) -> Message:
        ts, root, text = _ts(event["ts"]), _thread_root(event), plain(markup, self._name_of)
        return Message(
            id=ts,
            address=self._address(chat, root, ts),
            sender=self._author(event, shared),
            time=float(ts),
            text=text,
            attachments=files_of(event),
            direct=is_dm(chat),
            in_thread=bool(root),
            quotes=tuple(replace(quote, text=plain(quote.text, self._name_of)) for quote in quotes_of(event)),
            chat_name=self._chat_name(chat),
            more=more_after(text),
        )

    def command(self, payload: Json) -> Message:
        name, text = string(payload["command"]), plain(payload.get("text", ""), self._name_of)
        chat, user = string(payload["channel_id"]), string(payload["user_id"])
        name = "/task" if name == self._task_command else name
        outsider = self._is_outsider(
            user, payload["team_id"], lambda: payload.get("enterprise_id") == self._me.organisation
        )
        return Message(
            id=string(payload["trigger_id"]),
            address=self._address(chat),
            sender=self._sender(user, payload.get("user_name"), outsider),
            time=time.time(),
            text=f"/{text.lstrip('/!') or 'help'}" if name == self._command else f"{name} {text}".rstrip(),
            source="command",
            # Slack does not say whether a DM is the bot's or other people's. Either way the others see neither the
            # command nor an answer: the bot cannot post there, and it uses a response URL only for the asker.
            direct=is_dm(chat),
            respond=string(payload["response_url"]),
            chat_name=self._chat_name(chat),
        )

    def press(self, payload: Json) -> Message | None:
        action, container = payload["actions"][0], payload["container"]
        if action["type"] != "button" or not action.get("value", "").startswith("/"):
            return None
        ts, chat = _ts(container["message_ts"]), string(container["channel_id"])
        thread_ts = container.get("thread_ts") or payload.get("message", {}).get("thread_ts")
        root = _thread_root({"ts": ts, "thread_ts": thread_ts})
        return Message(
            id=string(payload["trigger_id"]),
            # An ephemeral message cannot start a thread.
            address=self._address(chat, root, "" if container.get("is_ephemeral") else ts),
            sender=self._actor(payload, chat),
            time=float(action["action_ts"]),
            text=action["value"],
            source="button",
            direct=is_dm(chat),
            in_thread=bool(root),
            reply_to=ts,
            respond=string(payload["response_url"]),
            chat_name=self._chat_name(chat),
        )

    def shortcut(self, payload: Json) -> Message:
        selected, chat = payload["message"], string(payload["channel"]["id"])
        ts, root = _ts(selected["ts"]), _thread_root(selected)
        command = Message(
            id=string(payload["trigger_id"]),
            address=self._address(chat, root or ts),
            sender=self._actor(payload, chat),
            time=float(payload["action_ts"]),
            text="",
            source="command",
            direct=is_dm(chat),
            in_thread=bool(root),
            respond=string(payload["response_url"]),
            chat_name=self._chat_name(chat),
        )
        return task_from(command, self._read(selected, self._mention.sub("", markup_of(selected)), chat, None))

    def _address(self, chat: str, root: str = "", ts: str = "") -> Address:
        return Address("slack", self._me.team, chat, root or ("" if is_dm(chat) else ts), self._me.host)

    def _chat_name(self, chat: str) -> str:
        name = "" if is_dm(chat) else self._name_of(chat)
        return name and f"#{name}"

    def _name_of(self, slack_id: str) -> str:
        return self._known(slack_id).name

    def _known(self, slack_id: str) -> Known:
        return self._names.of(slack_id) if self._names else Known()

    def _is_outsider(self, user: str, team: str, internal_chat: Callable[[], bool]) -> bool:
        """On Enterprise Grid, a colleague may come with the id of another workspace, or of the organisation."""
        me = self._me
        if team == me.team or not me.organisation:
            return team != me.team
        return not (team == me.organisation or internal_chat() or self._known(user).internal)

    def _author(self, event: Json, shared: bool | None) -> Sender:
        user = event.get("user") or event["bot_id"]
        # A message with files may name its author's workspace only on the files.
        uploaded = (file.get("user_team") for file in event.get("files", ()) if file.get("user") == user)
        team = event.get("user_team") or event.get("team") or next(uploaded, None)
        outsider = self._is_outsider(user, team, lambda: shared is False) if team else bool(shared)
        name = name_in(event.get("user_profile") or event.get("bot_profile") or {}) or event.get("username")
        return self._sender(user, name, outsider, bot=bool(event.get("bot_id")) or user == "USLACKBOT")

    def _actor(self, payload: Json, chat: str) -> Sender:
        user = payload["user"]
        team = user.get("team_id") or payload["team"]["id"]
        # A button in a DM was put there by the bot, which has DMs only within its organisation.
        own_dm = is_dm(chat) and payload["type"] == "block_actions"
        outsider = self._is_outsider(
            user["id"], team, lambda: own_dm or (not is_dm(chat) and self._known(chat).internal)
        )
        return self._sender(user["id"], user.get("username"), outsider)

    def _sender(self, user: Any, name: Any, outsider: bool, bot: bool = False) -> Sender:
        groups = None if self._groups is None else self._groups.get(user, ())
        known = self._name_of(user) if string(user).startswith(("U", "W")) else ""
        return Sender(user, known or str(name or ""), groups, outsider, bot)


def _thread_root(message: Json) -> str:
    """The root of the thread that a message replies in. Empty for a root, whose `thread_ts` is its own `ts`."""
    root = message.get("thread_ts")
    return _ts(root) if root and root != message["ts"] else ""


def _ts(value: str) -> str:
    if not is_ts(value):
        raise ValueError(f"expected a timestamp, not {value!r:.40}")
    return value
