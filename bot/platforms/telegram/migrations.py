"""Translating between the ids that crewline stores and Telegram's, once a group has become a supergroup."""

import asyncio
import json

from router.config.settings import PlatformAccess
from router.platforms.protocol import Inlet

KEY = "telegram:migrations"
# A supergroup's message ids start again at 1. Under the old chat id they would look like repeats, so they get a prefix.
PREFIX = "s"


class Migrations:
    """The rest of crewline goes on using the old id, unless the config names the new one."""

    def __init__(self, settings: PlatformAccess) -> None:
        self._settings = settings
        self._new_by_old: dict[str, str] = {}
        self._old_by_new: dict[str, str] = {}
        self._saved_count = 0
        self.loaded = asyncio.Event()

    def add(self, old: str, new: str) -> None:
        self._new_by_old[old], self._old_by_new[new] = new, old

    async def load(self, inlet: Inlet) -> None:
        stored = json.loads(await inlet.recall(KEY) or "{}")
        for old, new in stored.items():
            self.add(old, new)
        self._saved_count = len(stored)
        self.loaded.set()

    async def save(self, inlet: Inlet) -> None:
        if (known := len(self._new_by_old)) > self._saved_count:
            await inlet.remember(KEY, json.dumps(self._new_by_old))
            self._saved_count = known

    def stored_chat(self, chat: str) -> str:
        return chat if chat in self._settings.allow_chats else self._old_by_new.get(chat, chat)

    def stored_message(self, chat: str, number: int) -> str:
        """`chat` is Telegram's id."""
        return f"{PREFIX}{number}" if self.stored_chat(chat) != chat else str(number)

    def telegram_chat(self, chat: str) -> str:
        return self._new_by_old.get(chat, chat)

    def telegram_message(self, chat: str, message_id: str) -> int | None:
        """Returns None for a message left in the old group. A button press's id gives the button's message."""
        if chat in self._new_by_old and not message_id.startswith(PREFIX):
            return None
        number = message_id.removeprefix(PREFIX).partition("-")[0]
        return int(number) if number.isdecimal() else None
