"""Keeping a group's name when Telegram turns it into a supergroup with a new id."""

import json
from collections.abc import Collection

from router.platform import Inlet

KEY = "telegram:migrations"
# A supergroup numbers its messages afresh. Under the old chat id they would be taken for repeats, so they are marked.
MARK = "s"


class Chats:
    """The rest of crewline goes on using the old id, unless the config names the new one."""

    def __init__(self, configured: Collection[str]) -> None:
        self._configured = configured
        self._new: dict[str, str] = {}
        self._old: dict[str, str] = {}
        self._saved = 0

    def migrated(self, old: str, new: str) -> None:
        self._new[old] = new
        if new not in self._configured:
            self._old[new] = old

    async def load(self, inlet: Inlet) -> None:
        stored = json.loads(await inlet.recall(KEY) or "{}")
        for old, new in stored.items():
            self.migrated(old, new)
        self._saved = len(stored)

    async def save(self, inlet: Inlet) -> None:
        if (known := len(self._new)) > self._saved:
            await inlet.remember(KEY, json.dumps(self._new))
            self._saved = known

    def our_chat(self, chat: str) -> str:
        return self._old.get(chat, chat)

    def our_message(self, chat: str, number: int) -> str:
        """`chat` is Telegram's id."""
        return f"{MARK}{number}" if chat in self._old else str(number)

    def their_chat(self, chat: str) -> str:
        return self._new.get(chat, chat)

    def their_message(self, chat: str, message_id: str) -> int | None:
        """None for a message left behind in the old group. A press stands for the message that holds its button."""
        if chat in self._new and not message_id.startswith(MARK):
            return None
        number = message_id.removeprefix(MARK).partition("-")[0]
        return int(number) if number.isdecimal() else None
