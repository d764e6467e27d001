"""The lead sending a short file that it writes itself, which saves posting a task for it."""

import mimetypes

from pydantic import Field

from agents.sandbox.folder import safe_name
from agents.tools.tool import Arguments, Caller, tool
from router.inbox import files
from router.messages import File
from router.outbox import outbox
from router.store import Tx

MAX_CHARACTERS = 20_000


class TextFile(Arguments):
    name: str = Field(min_length=1, description="Such as decision.md")
    content: str = Field(min_length=1, max_length=MAX_CHARACTERS, description="Its whole text")
    message: str = Field(min_length=1, max_length=3000, description="Your reply, which the file is attached to")


@tool("ask_for_work", who="lead", ends_turn=True)
async def send_file(caller: Caller, tx: Tx, args: TextFile) -> str:
    """Reply with a short text file that you can write yourself. This ends your turn."""
    assert caller.message
    name = safe_name(args.name)
    # A chat would try to show text named `chart.png` as a picture, and refuse it.
    guess = mimetypes.guess_type(name)[0] or ""
    file = File(name, guess if guess.startswith("text/") else "text/plain", args.content.encode())
    reply = caller.origin.reply(args.message, files=(await files.save(tx, file),))
    await outbox.add(tx, caller.origin, reply, root=caller.message.details.root)
    return f"Sent {name}."
