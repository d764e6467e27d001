"""Who is known in a chat, and so can be notified there by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from router.access.access import Access, Role
from router.access.names import NAMES
from router.failures import Refused
from router.messages import Message, Origin
from router.store import Reader, Tx
from router.text import one_line, redact

MAX_NOTIFIED = 5
MAX_REMEMBERED = 50_000
MENTION = re.compile(r"@([^@()\n]{1,80}) \(([a-z]+:[\w.-]{1,80})\)")
"""How the adapters write a mention of a person into a message's text."""

MEMBERS = "SELECT account, name FROM members WHERE place = :place ORDER BY seen_at DESC LIMIT 5000"


@dataclass(frozen=True, slots=True)
class Member:
    account: str
    name: str

    @property
    def user(self) -> str:
        return self.account.partition(":")[2]

    def __str__(self) -> str:
        return f"{self.name} ({self.account})" if self.name else self.account


class Recorder:
    """Stores who writes in a chat and whom they mention there. A sender who is already stored costs no statement."""

    def __init__(self) -> None:
        self._stored: set[tuple[str, str, str, str]] = set()

    async def note(self, tx: Tx, message: Message) -> None:
        place, platform = message.address.place, message.address.platform
        account, name = f"{platform}:{message.sender.id}", redact(message.sender.name)[:80]
        here = {"place": place, "seen_at": tx.now()}
        if name and not message.sender.bot and (seen := (place, account, name, message.chat_name)) not in self._stored:
            called = {"name": name, "chat_name": one_line(redact(message.chat_name))}
            await tx.upsert("members", "place, account", **here, **called, account=account, spoke=1)
            if len(self._stored) >= MAX_REMEMBERED:
                self._stored.clear()
            self._stored.add(seen)
        for name, account in [] if message.direct else MENTION.findall(message.text)[: 4 * MAX_NOTIFIED]:
            if account.startswith(f"{platform}:"):
                await tx.insert_if_new("members", **here, account=account, name=name, spoke=0)


async def in_chat(db: Reader, access: Access, origin: Origin, wanted: Sequence[str]) -> list[Member]:
    """The people with these names or ids who belong in the origin's chat. `me` is whoever asked."""
    if len(wanted) > MAX_NOTIFIED:
        raise Refused(f"At most {MAX_NOTIFIED} people can be notified at once.")
    members = await _members(db, access, origin)
    me = [member for member in members if member.user == origin.user]
    # The config lists most people by id alone, so their names come from what they have written in other chats.
    unnamed = [member.account for member in members if not member.name]
    named = {row["account"]: row["name"] for row in (await db.all(NAMES, accounts=unnamed) if unnamed else ())}
    elsewhere = [Member(account, name) for account, name in named.items()]
    found = [me[0] if me and typed.lower() == "me" else _pick(typed, members, elsewhere, access) for typed in wanted]
    return list({member.account: member for member in found}.values())


async def _members(db: Reader, access: Access, origin: Origin) -> list[Member]:
    """Those who have written or been mentioned there and, in a group, the people whom the config names."""
    platform = origin.address.platform
    members = {f"{platform}:{origin.user}": origin.name} if origin.user else {}
    if not origin.private:
        members |= {row["account"]: row["name"] for row in await db.all(MEMBERS, place=origin.address.place)}
        for person, role in access.listed.items():
            if role > Role.stranger and (user := access.accounts(person).get(platform)):
                members.setdefault(f"{platform}:{user}", "" if ":" in person else person)
    return [Member(account, name) for account, name in members.items()]


def _called(word: str, members: list[Member], access: Access) -> list[Member]:
    exact = [
        member
        for member in members
        if word in map(str.casefold, (member.account, member.user, member.name, access.person(member.account)))
    ]
    return exact or [member for member in members if word in member.name.casefold().split()]


def _pick(typed: str, members: list[Member], elsewhere: list[Member], access: Access) -> Member:
    mention = MENTION.fullmatch(f"@{typed.strip().lstrip('@')}")
    word = (mention[2] if mention else typed).strip().lstrip("@").casefold()
    matches = _called(word, members, access) or _called(word, elsewhere, access)
    if len(matches) == 1 and word:
        return matches[0]
    if matches and word:
        raise Refused(f"{typed} could be {' or '.join(map(str, matches[:10]))}. Give the id.")
    known = ", ".join(str(member) for member in members[:30] if member.name) or "no one"
    raise Refused(
        f"I know of no {typed} in this chat, and groups cannot be notified. Known here: {known}. "
        "Someone else becomes known once they write to me here, or are @-mentioned in a message to me."
    )
