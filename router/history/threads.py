"""The earlier messages of a thread in which the bot is addressed, with their files."""

import re
from collections.abc import Sequence
from dataclasses import replace

from router.history.lines import Line
from router.messages import Address, Attachment, Message
from router.platforms.protocol import ReadsHistory
from router.store import Reader, load
from router.text import clipped, one_line, redact

MAX_REPLIES, MAX_FILES, CHARACTERS = 30, 10, 60_000
LEFT_OUT = f"(Replies before the last {MAX_REPLIES} are left out. read_chat can read them.)"

GIVEN_BEFORE = """
    SELECT files.id, files.source FROM files JOIN inbox earlier ON earlier.id = files.inbox_id
    JOIN inbox this ON this.id = :inbox_id
    WHERE files.source IN :sources AND files.state <> 'failed' AND (
        earlier.id = this.id
        OR (earlier.mailbox = this.mailbox AND earlier.recipient = this.recipient AND this.recipient <> '')
    )
"""
OF_ITS_TASK = """
    SELECT key FROM links WHERE place = :place AND key IN :ids
        AND CAST(subject AS TEXT) = (SELECT recipient FROM inbox WHERE id = :inbox_id)
"""


async def read(db: Reader, platform: ReadsHistory, inbox_id: int, ref: str) -> tuple[str, Sequence[Attachment]]:
    """The text for an agent, and the files that are to be fetched with it."""
    address, before, *for_a_task = load(ref)  # An earlier release stored only the first two.
    messages = await platform.recent(Address(**address), before, MAX_REPLIES + 1)
    if cut := len(messages) > MAX_REPLIES + 1:
        del messages[1]
    if any(for_a_task) and (ids := [message.id for message in messages if message.sender.bot]):
        own = await db.column(OF_ITS_TASK, place=Address(**address).place, ids=ids, inbox_id=inbox_id)
        messages = _shortened(messages, own)
    share = CHARACTERS // max(len(messages), 1)
    texts = [f"{line.author}: {clipped(line.text, share)}" for line in map(Line.of, messages) if line.text]
    # A message's further lines are indented, so that none can pass for another message.
    texts = [text.replace("\n", "\n  ") for text in texts]
    texts[1:1] = [LEFT_OUT] * cut
    wanted, notes = await _files_of(db, inbox_id, messages)
    return redact("\n".join([*texts, *notes])), wanted


def _shortened(messages: list[Message], own: Sequence[str]) -> list[Message]:
    """A task knows its own requests, answers and patches. A patch may come apart, named after a commit in those."""
    said = "\n".join(message.text for message in messages if message.id in own)
    patches = {f"{commit}.patch" for commit in re.findall(r"\b[0-9a-f]{12}", said)}
    return [
        replace(
            message,
            text=one_line(message.text, 200) if message.id in own else message.text,
            attachments=tuple(
                file for file in message.attachments if not (message.sender.bot and file.name in patches)
            ),
        )
        for message in messages
    ]


def messages_in(history: str) -> list[str]:
    """The messages and notes of a text from `read`."""
    return re.split(r"\n(?!  )", history)


async def _files_of(db: Reader, inbox_id: int, messages: list[Message]) -> tuple[list[Attachment], list[str]]:
    """Those of the first message come first, then the newest. Any that is not fetched is named."""
    found = {file.source: file for message in messages[:1] + messages[:0:-1] for file in message.attachments}
    rows = await db.all(GIVEN_BEFORE, inbox_id=inbox_id, sources=list(found)) if found else ()
    given = {row["source"]: row["id"] for row in rows}
    new = [file for source, file in found.items() if source not in given]
    notes = [f"({found[source].name} is file {number}, which you were given.)" for source, number in given.items()]
    notes += [f"({file.name} is left out: only {MAX_FILES} of a thread's files are read.)" for file in new[MAX_FILES:]]
    return new[:MAX_FILES], notes
