"""Applying a changed config."""

from agents.team import reloads
from bot.commands.call import Answer, Call, command


@command("", "operate")
async def reload(call: Call) -> Answer:
    """Apply a changed config, without interrupting work."""
    await reloads.ask(call.tx, call.origin)
    return Answer(
        f"Reading the config. Each node will say what changed{'' if call.origin.private else ', in a DM'}.", "asker"
    )
