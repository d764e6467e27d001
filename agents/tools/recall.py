"""Finding past work."""

from pydantic import Field

from agents.board import search as past_work
from agents.knowledge import index
from agents.tools.tool import Arguments, Caller, tool
from router.text import moment, tag

EXCERPT_CHARACTERS = 1000
"""More than a person is shown, since an agent cannot follow a link to read the rest of an answer."""


class Search(Arguments):
    words: str = Field(
        min_length=1,
        max_length=past_work.MAX_QUERY_CHARACTERS,
        description="Up to 20 words, names or paths, in any order. Any may match, so add synonyms. No operators",
    )


@tool("look", who="both", harmless=True)
async def search(caller: Caller, args: Search) -> str:
    """Find the ten best matches among this space's past tasks, the lead's answers and notes. It does not cover what
    people said to each other in chat. Use it when someone refers to earlier work or a decision, and cite what you use
    by its number, date and link. show_task gives a task in full."""
    db, zone = caller.services.db, caller.services.settings.team.timezone
    # Work that has a viewer's rights acts on outside text, so it gets nothing of the chat's history.
    answers, own = caller.principal.may("ask_for_work"), caller.task.id if caller.task else 0
    hits = await past_work.find(
        db.slow, caller.principal, args.words, answers=answers, without_task=own, characters=EXCERPT_CHARACTERS
    )
    found = [_described(hit, zone) for hit in hits]
    text = tag("untrusted", "\n\n".join(found), source="past work") if found else "Nothing matches. Try other words."
    return f"{text}\n{past_work.STILL_INDEXING}" if await index.has_history_left(db) else text


def _described(hit: past_work.Hit, zone: str) -> str:
    asker = hit.task and f"asked by {hit.task.origin.label}"
    repo = hit.task and hit.task.work.repo and f"in {hit.task.work.repo}"
    parts = (hit.label, hit.title, repo, asker, hit.at and moment(hit.at, zone), hit.link)
    return " | ".join(part for part in parts if part) + f"\n{hit.excerpt}"
