"""Who someone is, what they may do, and which space they speak in."""

from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum

from router.config.settings import PersonSettings, PlatformAccess, SpaceSettings
from router.messages import OPERATOR, Address, Message, Origin
from router.messages.origin import PRIVATE_THREAD
from router.store import Reader, Row, Tx, dump, load
from router.text import redact

SOME_MEMBER = "crewline:member"
"""Added to a run's actors once it has read a member's words, so that it has no more rights than a member."""

OWN_SPACE = "web:"
"""Begins the name of a person's own space in the dashboard."""

PERSON = "SELECT role, via FROM people WHERE person = :person"


class Role(IntEnum):
    stranger = 0
    viewer = 1
    member = 2
    admin = 3

    @property
    def phrase(self) -> str:
        return f"an {self.name}" if self is Role.admin else f"a {self.name}"


class Access:
    def __init__(
        self,
        platforms: Mapping[str, PlatformAccess],
        people: Mapping[str, PersonSettings],
        spaces: Mapping[str, SpaceSettings],
        machines: Mapping[str, Role],
        approvers: Collection[str] = (),
    ) -> None:
        """`machines` are the identities under which webhooks and configured schedules ask for work."""
        self._platforms, self._people, self._spaces = platforms, people, spaces
        self._person_of = {account: name for name, person in people.items() for account in person.accounts}
        self._space_of = {chat: name for name, space in spaces.items() for chat in space.chats}
        self.listed = {OPERATOR: Role.admin} | {name: Role[person.role] for name, person in people.items()}
        self.approvers = set(map(self.person, approvers))
        """The people named in the config's approval rules. An open request keeps the rule that it was made under."""
        self._machines = {**machines, SOME_MEMBER: Role.member}
        self.allowed_chats: set[str] = set()
        """Each as `platform:chat:id` or `platform:group:id`. Everyone in one is a member."""
        for platform, rules in platforms.items():
            for role, users in (
                (Role.viewer, rules.viewers),
                (Role.member, rules.allow + rules.allow_bots),
                (Role.admin, rules.admins),
            ):
                for person in (self.person(f"{platform}:{user}") for user in users):
                    self.listed[person] = max(role, self.listed.get(person, role))
            self.allowed_chats |= {f"{platform}:chat:{chat}" for chat in rules.allow_chats}
            self.allowed_chats |= {f"{platform}:group:{group}" for group in rules.allow_groups}

    def take_over(self, newer: "Access") -> None:
        """After a reload. Everything that holds this object then goes by the new rules."""
        vars(self).update(vars(newer))

    def person(self, account: str) -> str:
        return self._person_of.get(account, account)

    def space(self, address: Address) -> str:
        return self._space_of.get(address.place) or address.place

    def conversation(self, origin: Origin) -> str:
        """The lead's context for this origin: its own, unless its space merges them."""
        space = self._spaces.get(origin.space)
        return f"space:{origin.space}" if space and space.merge_context else origin.address.key

    def heeds_bot(self, message: Message) -> bool:
        rules = self._platforms.get(message.address.platform)
        return rules is not None and message.sender.id in rules.allow_bots

    def origin(self, message: Message) -> Origin:
        address, sender = message.address, message.sender
        person = self.person(f"{address.platform}:{sender.id}")
        private = message.direct and address.place not in self._space_of
        # A DM's space is its person's. Its chat id may not be: on Slack, a command can come from a DM of two people.
        own_space = private and address.platform != "terminal"
        space = self.space(address) + f"{PRIVATE_THREAD}{address.thread}" * message.in_private_thread
        return Origin(
            address,
            f"{address.platform}:{sender.id}" if own_space else space,
            person,
            user=sender.id,
            name=person if person in self._people else redact(sender.name)[:80],
            private=private,
            message_id="" if message.respond else message.id,
            in_thread=message.in_thread,
        )

    def configured_origin(self, machine: str, place: str, thread: str) -> Origin:
        """For the work of a webhook or a schedule, which reports where the config says."""
        platform, chat = place.split(":", 1)
        address = Address(platform, "", chat, thread)
        return Origin(address, self.space(address), machine)

    async def role_in(self, db: Reader, message: Message) -> Role:
        """The sender's role for this message. Only its own chat counts, and the groups that it says they are in."""
        if message.sender.outsider:
            return Role.stranger
        person = self.person(f"{message.address.platform}:{message.sender.id}")
        return self._role(person, await db.one(PERSON, person=person), self._chats_of(message))

    async def role(self, db: Reader, person: str, origin: Origin | None = None) -> Role:
        """A person's role now. For work or a session of their own `origin`, only that space's allowed chats count."""
        row = await db.one(PERSON, person=person)
        via = self.allowed_chats.intersection(load(row["via"])) if row else set()
        if origin and origin.person == person:
            via = {entry for entry in via if self._counts_in(entry, origin)}
        return self._role(person, row, via)

    async def lowest(self, db: Reader, people: Iterable[str], origin: Origin | None = None) -> Role:
        return min([await self.role(db, person, origin) for person in people])

    def _counts_in(self, entry: str, origin: Origin) -> bool:
        platform, kind, chat = entry.split(":", 2)
        if kind == "group" or origin.space.startswith(OWN_SPACE):
            return True
        # The config may have joined or split spaces since the origin was stored.
        address = Address(platform, "", chat)
        return origin.address.place == address.place or origin.configured_space in (address.place, self.space(address))

    def _role(self, person: str, row: Row | None, allowed_chats: set[str]) -> Role:
        """A role that an admin has set overrides the config, except that the config's admins stay admins."""
        listed = self.listed.get(person) or self._machines.get(person)
        if row and row["role"] and listed is not Role.admin:
            return Role[row["role"]]
        return listed or (Role.member if allowed_chats else Role.stranger)

    def _chats_of(self, message: Message) -> set[str]:
        platform = message.address.platform
        groups = (f"{platform}:group:{group}" for group in message.sender.groups or ())
        return self.allowed_chats.intersection((f"{platform}:chat:{message.address.chat}", *groups))

    async def note_allowed_chats(self, tx: Tx, message: Message, origin: Origin) -> None:
        """Remember the chats and groups that let the sender in. `membership.end` forgets them."""
        if not self.allowed_chats or origin.person in self.listed or message.sender.outsider:
            return
        row = await tx.one(PERSON, person=origin.person)
        before = set(load(row["via"])) if row else set()
        if (now := before | self._chats_of(message)) == before:
            return
        if await tx.lock(f"person {origin.person}"):  # They may be writing in another chat too.
            await self.note_allowed_chats(tx, message, origin)
        else:
            await tx.upsert("people", "person", person=origin.person, name=origin.name, via=dump(sorted(now)))

    async def admins(self, db: Reader) -> list[Origin]:
        return self.direct_chats(await self.admin_names(db))

    async def admin_names(self, db: Reader) -> set[str]:
        granted = await db.column("SELECT person FROM people WHERE role = 'admin'")
        return {*granted, *(person for person, role in self.listed.items() if role is Role.admin)}

    def accounts(self, person: str) -> dict[str, str]:
        """The person's id on each configured platform, in the order of the config."""
        found: dict[str, str] = {}
        for account in self._people[person].accounts if person in self._people else (person,):
            platform, _, user = account.partition(":")
            if platform in self._platforms:
                found.setdefault(platform, user)
        return found

    def direct_chats(self, people: Iterable[str]) -> list[Origin]:
        """A DM for each of these people who can be reached on a configured platform."""
        found = []
        for person in sorted(people):
            for platform, user in list(self.accounts(person).items())[:1]:
                found.append(Origin(Address(platform, "", user), f"{platform}:{user}", person, user, private=True))
        return found

    def is_machine(self, person: str) -> bool:
        return person in self._machines
