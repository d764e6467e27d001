"""What people hold because they are in a chat or group, and taking it away when they leave."""

from collections import defaultdict

from router.access import audit, logins
from router.access.access import PERSON, Access
from router.messages import Address, Departure
from router.store import Reader, Tx, dump, load

LET_IN = "SELECT person, via FROM people WHERE role = '' AND via != '[]'"


async def to_check(db: Reader, access: Access, platform: str) -> dict[tuple[str, str], set[str]]:
    """By `("chat", id)` or `("group", id)`, the users whom it let in, or who opened a dashboard session in it."""
    users: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in await db.all(LET_IN):
        if user := access.accounts(row["person"]).get(platform):
            for entry in access.allowed_chats.intersection(load(row["via"])):
                its_platform, kind, its_id = entry.split(":", 2)
                if its_platform == platform:
                    users[kind, its_id].add(user)
    for origin in (await logins.holders(db)).values():
        its_platform, _, chat = origin.configured_space.partition(":")
        if its_platform == platform and chat and origin.user not in ("", chat):  # A DM's space has its person's id.
            users["chat", chat].add(origin.user)
    return users


async def end(tx: Tx, access: Access, platform: str, departure: Departure) -> None:
    """Tasks and schedules look up their person's role before each step, so they stop by themselves after this."""
    person = access.person(f"{platform}:{departure.user}")
    await tx.lock(f"person {person}")
    row = await tx.one(PERSON, person=person)
    before: list[str] = load(row["via"]) if row else []
    closed = departure.kind == "account"
    ended = [entry for entry in before if closed or entry == f"{platform}:{departure.kind}:{departure.id}"]
    space = access.space(Address(platform, "", departure.id)) if departure.kind == "chat" else ""
    if ended:
        await tx.upsert("people", "person", person=person, via=dump([each for each in before if each not in ended]))
        await audit.record(tx, person, "left", space, ", ".join(ended))
    # A session shows the space in which it was opened, even to someone who has a role without that chat.
    for digest, origin in (await logins.holders(tx)).items():
        if origin.person == person and (closed or origin.configured_space == space):
            await logins.revoke(tx, digest)
