"""Cutting a reply into the messages that a platform will show."""

import asyncio
import re
from typing import Self

from router.inbox import files
from router.markdown.quoting import literal
from router.messages.types import STAMP_MARK, Button, Reply
from router.outbox.outbox import Entry
from router.platforms.protocol import Part, Platform, SpellsCommands
from router.store import Reader
from router.text.large import off_the_loop
from router.text.redaction import holds_secret

SPLIT_IN_A_THREAD_FROM = 500
"""The worst Markdown of this length takes some 20 ms to parse. Longer text must not hold up the event loop."""
HINT = re.compile(r"(?<![\\`])`(/[a-z]+(?: [^`\n]*)?)`")


class Parts:
    """The reply's card or texts, then its files. Each is built in its turn, so one file at most is in memory."""

    def __init__(self, platform: Platform, entry: Entry, reply: Reply) -> None:
        self._platform, self._entry, self.reply = platform, entry, reply
        texts = [""] if reply.card else platform.split(_with_hints_spelled(platform, entry, reply))
        texts = _closed(platform, entry, reply, texts) if reply.outcome else texts
        self._texts = texts[:1] if entry.draft else texts
        self._mentions_at = 0
        if entry.replaces and reply.mentions:  # An edit notifies no one, so the pings follow in a message of their own.
            self._mentions_at = len(self._texts)
            self._texts.append("↑")

    @classmethod
    async def of(cls, platform: Platform, entry: Entry, reply: Reply) -> Self:
        slow = len(reply.text) > SPLIT_IN_A_THREAD_FROM
        return await asyncio.to_thread(cls, platform, entry, reply) if slow else cls(platform, entry, reply)

    def __len__(self) -> int:
        return len(self._texts) + len(self.reply.files)

    @property
    def last_text(self) -> int:
        return len(self._texts) - 1

    async def build(self, db: Reader, index: int) -> Part:
        reply, text, file = self.reply, "", None
        if index <= self.last_text:
            text = self._texts[index]
        elif (file := await files.get(db, reply.files[index - len(self._texts)])) is None:
            text = self._platform.split("(A file that belonged here is no longer kept.)")[0]
        elif await off_the_loop(holds_secret, file.data):  # It is binary, so the secret could not be masked.
            note = f"({file.name} was not sent, because it holds one of this service's secrets.)"
            text, file = self._platform.split(literal(note))[0], None
        return Part(
            self._entry.key(index),
            reply.address,
            text,
            reply.card if index == 0 else None,
            file,
            stamped(reply) if index == self.last_text else (),
            reply.user,
            reply.notify and index == 0,
            reply.audience,
            reply.reply_to if index == 0 else "",
            reply.respond,
            self._entry.unsure_since,
            reply.mentions if index == self._mentions_at else (),
        )


def stamped(reply: Reply) -> tuple[Button, ...]:
    if reply.address.platform == "terminal":  # There a button is pressed by typing its command.
        return reply.buttons
    return tuple(
        Button(button.label, f"{button.command}{STAMP_MARK}{button.stamp}") if button.stamp else button
        for button in reply.buttons
    )


def _closed(platform: Platform, entry: Entry, reply: Reply, texts: list[str]) -> list[str]:
    """Only the last message can be edited, so the outcome is shortened, or left out, if it does not fit there."""
    for ending in (f"**Closed.** {reply.outcome}", "**Closed.**"):
        closed = platform.split(f"{_with_hints_spelled(platform, entry, reply)}\n\n{ending}")
        if closed[:-1] == texts[:-1]:
            return closed
    return texts


def _with_hints_spelled(platform: Platform, entry: Entry, reply: Reply) -> str:
    if not (reply.hints and isinstance(platform, SpellsCommands)):
        return reply.text
    own, gap, rest = reply.text.partition("\n\n")
    return HINT.sub(lambda hint: f"`{platform.spelled(hint[1], entry.subject is not None)}`", own) + gap + rest
