"""Keeping a fact for later work."""

from pydantic import Field

from agents.knowledge import notes
from agents.tools.tool import Arguments, Caller, tool
from router.store import Tx


class Note(Arguments):
    text: str = Field(min_length=1)


@tool("change_things", who="both")
async def save_note(caller: Caller, tx: Tx, args: Note) -> str:
    """Keep a short, lasting fact for all future work in this space."""
    author = f"{caller.name} for {caller.origin.label}"
    return f"Saved as note {await notes.add(tx, caller.origin.space, author, args.text)}."
