"""The earlier messages of a thread in which the bot is addressed, with their files."""

import re
from collections.abc import Sequence

from router.history.lines import Line
from router.messages import Address, Attachment, Message
from router.platforms.protocol import ReadsHistory
from router.store import Reader, load
from router.text import clipped, redact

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


async def read(db: Reader, platform: ReadsHistory, inbox_id: int, ref: str) -> tuple[str, Sequence[Attachment]]:
    """The text for an agent, and the files that are to be fetched with it."""
    address, before = load(ref)
    messages = await platform.recent(Address(**address), before, MAX_REPLIES + 1)
    if cut := len(messages) > MAX_REPLIES + 1:
        del messages[1]
    share = CHARACTERS // max(len(messages), 1)
    texts = [f"{line.author}: {clipped(line.text, share)}" for line in map(Line.of, messages) if line.text]
    # A message's further lines are indented, so that none can pass for another message.
    texts = [text.replace("\n", "\n  ") for text in texts]
    texts[1:1] = [LEFT_OUT] * cut
    wanted, notes = await _files_of(db, inbox_id, messages)
    return redact("\n".join([*texts, *notes])), wanted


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
