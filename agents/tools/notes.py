"""Keeping a fact for later work, and telling agents their space's notes and skills."""

import re

from pydantic import Field

from agents.knowledge import notes
from agents.knowledge.skill_format import Skill
from agents.model.transcript import Transcript
from agents.tools.skills import listing
from agents.tools.tool import Arguments, Caller, tool
from router.access import Role
from router.inbox import inbox
from router.store import Reader, Tx, load

KNOWN = """
    SELECT id, role, text, author, '' AS name, space FROM notes WHERE space = :space
    UNION ALL SELECT 0, 0, description, '', name, space FROM skills WHERE space IN ('', :space) AND in_use = 1
    ORDER BY id
"""
OUTSIDE_TEXT = re.compile(r'<untrusted|<channel:team|"type":"(?:image|document|\w+_tool_result)"')
"""As it appears in a transcript's JSON."""
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")


async def facts(caller: Caller, db: Reader) -> str:
    """Notes and skills share one statement, because this runs on every turn."""
    rows = await db.all(KNOWN, space=caller.origin.space)
    taught = [Skill(row["name"], row["text"], "", "space" if row["space"] else "team") for row in rows if row["name"]]
    told = notes.told([row for row in rows if not row["name"]], caller.role)
    return "\n".join(filter(None, [*told, listing(caller, taught)]))


class Note(Arguments):
    text: str = Field(
        min_length=1,
        description=f"At most {notes.MAX_CHARACTERS} characters. If a person told you it, copy their exact sentence",
    )


@tool("change_things", who="both", only_confirms=True)
async def save_note(caller: Caller, tx: Tx, args: Note) -> str:
    """Keep a short, lasting fact or preference for all future work in this space, which holds 50. A person's own words
    are followed from then on; anything else is kept only as information. For a procedure, use save_skill."""
    space, author = caller.origin.space, f"{caller.name} for {caller.origin.label}"
    if caller.approved or (caller.transcript and _has_heard_only_people(caller.transcript)):
        return f"Saved as note {await notes.add(tx, space, author, args.text, caller.role)}."
    if said := await _in_a_persons_words(caller, tx, args.text):
        return f"Saved as note {await notes.add(tx, space, author, said, caller.role)}."
    number = await notes.add(tx, space, author, args.text, Role.stranger)
    return (
        f"Saved as note {number}, as information only, because these are not a person's own words. If it is meant to "
        f"be followed, tell them to send `/notes confirm {number}`."
    )


def _has_heard_only_people(transcript: Transcript) -> bool:
    """If so, no planted text can have shaped the note, and the lead may put it in its own words."""
    for step in transcript.steps:
        if OUTSIDE_TEXT.search(step.content):
            return False
        blocks = load(step.content) if step.kind == "reply" else []
        if any(block["type"] == "tool_use" and block["name"] != "save_note" for block in blocks):
            return False
    return True


async def _in_a_persons_words(caller: Caller, tx: Tx, text: str) -> str:
    """The whole sentences that the note quotes, if it does. Part of one could mean the opposite: "[never] deploy"."""
    messages = [caller.message]
    if task := caller.task:
        messages = [await inbox.get(tx, task.origin.trace), *await inbox.of_task(tx, task.id, 10)]
    quote = re.compile(re.escape(" ".join(text.split()).rstrip(".!。") or text), re.IGNORECASE)
    for message in messages:
        if message and message.kind == "person" and message.origin.person in caller.actors:
            said = " ".join(message.content.split())
            if found := quote.search(said):
                ends = [0, *(end.end() for end in SENTENCE_END.finditer(said)), len(said)]
                start = max(end for end in ends if end <= found.start())
                whole = said[start : min(end for end in ends if end >= found.end())].strip()
                return whole if len(whole) <= notes.MAX_CHARACTERS else ""
    return ""
