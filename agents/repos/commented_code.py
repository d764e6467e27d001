"""The code that a line comment is about, as its author saw it. The branch may have moved since."""

from contextlib import suppress
from itertools import islice

from agents.forges.protocol import CodePlace, Comment
from agents.repos import reading
from agents.repos.repo import Repo
from router.failures import Refused

LINES_ABOVE, MAX_LINES, LINE_CHARACTERS = 3, 30, 200


async def described(repo: Repo, said: Comment) -> str:
    """Untrusted text to put after the comment. Empty for one that is on no line."""
    if not (place := said.code):
        return ""
    count = min(place.line_count + LINES_ABOVE, MAX_LINES)
    lines = place.hunk.splitlines()[1:] if place.hunk else await _from_the_mirror(repo, place)
    if not lines:
        return "\nThe code that it is on could not be read."
    which = f"last {place.line_count} lines" if place.line_count > 1 else "last line"
    # Each line is marked, so that code cannot pass for a reviewer's comment.
    shown = (line if len(line) <= LINE_CHARACTERS else f"{line[:LINE_CHARACTERS]}…" for line in lines[-count:])
    return "\n| ".join([f"\nIt is on the {which} of this code:", *shown])


async def _from_the_mirror(repo: Repo, place: CodePlace) -> list[str]:
    """The file's numbered lines, down to the comment's. A forced push may have removed the commit."""
    with suppress(Refused):
        mirror = repo.mirror
        refs = mirror.latest if mirror.latest and await mirror.has(place.commit) else await mirror.refresh()
        commit = await reading.resolve(mirror.git, refs, place.commit)
        lines = list(islice(await reading.read(mirror.git, commit, reading.tidy(place.path)), place.line))
        return [" ".join(line.splitlines()) for line in lines[-MAX_LINES:]] if len(lines) == place.line else []
    return []
