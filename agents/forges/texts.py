"""Text on its way to a forge, and back.

No forge takes an idempotency key. So each post ends with a hidden mark made from its key, and a repeat looks for that.
"""

import hashlib
import re
from collections.abc import Sequence

from agents.forges.protocol import LineComment
from router.failures import Refused
from router.text import redact

MAX_CHARACTERS = 60_000
"""GitHub takes 65,536."""
MAX_TITLE = 240
MARK = re.compile(r"<!-- crewline:([0-9a-f]{24}) -->")
FINAL_MARK = re.compile(rf"^{MARK.pattern}\s*\Z", re.MULTILINE)
COMMAND = re.compile(r"^([ \t]*)(?=/[A-Za-z][\w-]*(?:\s|$))", re.MULTILINE)


def mark_for(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:24]


def mark_in(body: str) -> str:
    """A mark that someone has quoted does not count, since it then follows a `>`."""
    found = FINAL_MARK.search(body)
    return found[1] if found else ""


def mark_anywhere(description: str) -> str:
    """People add to a pull request's description, below its mark."""
    found = MARK.search(description)
    return found[1] if found else ""


def unmarked(body: str) -> str:
    return MARK.sub("", body).rstrip()


def outgoing(text: str, mark: str) -> str:
    """GitLab and merge bots obey a line such as `/approve` or `/merge`, so its slash is escaped."""
    if len(text) > MAX_CHARACTERS:
        raise Refused(f"The text has {len(text):,} characters, and a post can have {MAX_CHARACTERS:,}. Shorten it.")
    text = COMMAND.sub(r"\1\\", unmarked(redact(text)).replace("\r", ""))
    return f"{text}\n\n<!-- crewline:{mark} -->" if mark else text


def title_of(text: str) -> str:
    title = " ".join(redact(text).split())
    if not 0 < len(title) <= MAX_TITLE:
        raise Refused(f"A pull request needs a title of 1 to {MAX_TITLE} characters.")
    return title


def with_comments(summary: str, comments: Sequence[LineComment]) -> str:
    """A review's summary, followed by the comments that cannot be put on their lines."""
    return "\n\n".join([summary, *(f"`{each.path}`, line {each.line}:\n{each.body}" for each in comments)]).strip()
