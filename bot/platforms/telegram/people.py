"""The people whom the bot has seen. A ping needs a name, and an `@username` in a message comes without an id."""

import contextlib
import html

from telegram import Bot

from bot.platforms.caching import LruCache
from bot.platforms.shortening import clip
from bot.platforms.telegram.api import translate_errors
from router.http.client import Json
from router.messages import Sender
from router.platforms.protocol import SendError

NAME_LIMIT = 32
CACHED = 10_000


def name_of(user: Json) -> str:
    """Of a user or a chat."""
    return str(user.get("title") or f"{user.get('first_name', '')} {user.get('last_name', '')}".strip())


class People:
    def __init__(self) -> None:
        self._names: LruCache[str] = LruCache(CACHED)
        self._by_username: LruCache[Sender] = LruCache(CACHED)

    def sender(self, raw: Json) -> Sender:
        """The author of a message or a button press, who is remembered."""
        if chat := raw.get("sender_chat"):
            # `from` is then a fake user that every anonymous admin or channel shares.
            return Sender(str(chat["id"]), name_of(chat), outsider=True)
        user = raw["from"]
        sender = Sender(str(user["id"]), name_of(user), bot=bool(user.get("is_bot")))
        self._names.put(sender.id, sender.name)
        if username := user.get("username"):
            self._by_username.put(username.lower(), sender)
        return sender

    def with_username(self, username: str) -> Sender | None:
        return self._by_username.get(username.lower())

    async def ping(self, bot: Bot, chat: str, user: str) -> str:
        """The markup that notifies a person in a group."""
        if self._names.get(user) is None:
            with contextlib.suppress(SendError), translate_errors():  # The ping works under any label.
                self._names.put(user, (await bot.get_chat_member(chat, int(user))).user.full_name)
        name = clip((self._names.get(user) or "").replace("@", ""), NAME_LIMIT) or "🔔"
        return f'<a href="tg://user?id={user}">{html.escape(name)}</a> '
