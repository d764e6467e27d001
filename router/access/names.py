"""What to call people, their own spaces, and chats."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from router.access.access import OWN_SPACE, Access
from router.messages import OPERATOR, Origin
from router.store import Reader

# Only someone's own message may change their name, since anyone can type what looks like a mention.
NAMES = "SELECT account, name FROM members WHERE account IN :accounts AND spoke = 1 ORDER BY seen_at"
CHAT_NAME = "SELECT chat_name FROM members WHERE place = :place AND chat_name <> '' ORDER BY seen_at DESC LIMIT 1"


async def of(db: Reader, access: Access, people: Iterable[str]) -> dict[str, str]:
    """What to call each of these people. Someone whose name is not known keeps their id."""
    persons = {person: access.person(person) for person in people}
    accounts = [person for person in persons.values() if ":" in person]
    known = {row["account"]: row["name"] for row in (await db.all(NAMES, accounts=accounts) if accounts else ())}
    return {given: (known | {OPERATOR: "operator"}).get(person, person) for given, person in persons.items()}


async def of_spaces(db: Reader, access: Access, spaces: Iterable[str]) -> dict[str, str]:
    """What to call each of these spaces."""
    spaces = set(spaces)
    called = await of(db, access, {space.removeprefix(OWN_SPACE) for space in spaces})
    return {space: own_space(called, space) or space for space in spaces}


def own_space(called: Mapping[str, str], space: str) -> str:
    """A person's own spaces, in a DM and in the dashboard, have that person's id in theirs. Empty for any other."""
    if space.startswith(OWN_SPACE):
        return f"dashboard of {called[space.removeprefix(OWN_SPACE)]}"
    return f"DM with {called[space]}" if called[space] != space else ""


async def with_id(db: Reader, access: Access, person: str) -> str:
    """For where it matters who exactly is meant, since anyone can take any name."""
    name = (await of(db, access, [person]))[person]
    return name if name == access.person(person) else f"{name} ({person})"


async def with_chat_name(db: Reader, origin: Origin) -> Origin:
    """For work that no message began. A chat's name is known once someone has written to the bot there."""
    return replace(origin, chat_name=await db.value(CHAT_NAME, place=origin.address.place) or origin.chat_name)
