"""Searching past work."""

from agents.board import search as past_work
from agents.knowledge import index
from bot.commands.call import Answer, Call, command
from bot.commands.parsing import Usage
from bot.commands.people import space_name
from router.markdown.quoting import literal
from router.platforms.protocol import Option
from router.text import moment


@command("WORDS", "look", Option("words", "What to look for", required=True))
async def search(call: Call) -> Answer:
    """Find past tasks, answers and notes."""
    if not call.text:
        raise Usage("What should I look for?")
    call.leave_the_transaction()
    hits = await past_work.find(call.db, call.principal, call.text, plain=True)
    sections = [await _as_markdown(call, hit) for hit in hits] or ["Nothing matches. Try other words."]
    if await index.has_history_left(call.db):
        sections.append(past_work.STILL_INDEXING)
    return Answer("\n\n".join(sections))


async def _as_markdown(call: Call, hit: past_work.Hit) -> str:
    when = hit.at and moment(hit.at, call.config.team.timezone)
    where = hit.space != call.origin.space and f"in {await space_name(call, hit.space)}"
    about = " · ".join(part for part in (literal(hit.title), when, where, hit.link and f"[open]({hit.link})") if part)
    return f"**{literal(hit.label)}** {about}\n> {literal(hit.excerpt)}"
