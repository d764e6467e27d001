"""The hosts that admins have allowed from chat, for one task or for a space."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from agents.config.hosts import Host, Pattern, as_address
from agents.config.settings import CrewSettings
from router.access import Role, audit
from router.failures import Refused
from router.messages import Origin
from router.store import Reader, Tx

MAX_FOR_A_SPACE = 100
MAX_LISTED = 1000


class Asker(Protocol):
    """What this folder needs of the board's `Principal`."""

    @property
    def origin(self) -> Origin: ...
    @property
    def role(self) -> Role: ...
    @property
    def sees_all(self) -> bool: ...
    def may_use(self, spaces: Collection[str] | None) -> bool: ...


@dataclass(frozen=True, slots=True)
class AllowedHost:
    id: int
    host: str
    space: str
    task_id: int
    """0 if it is allowed for the whole space."""
    person: str
    at: float


def from_the_config(settings: CrewSettings, asker: Asker) -> list[tuple[str, str]]:
    """Each host in the config that the asker may know of, with the key that lists it."""
    keys = {"[sandbox] viewer_hosts": settings.sandbox.viewer_hosts}
    if asker.role >= Role.member:
        keys["[sandbox] allow_hosts"] = settings.sandbox.allow_hosts
        repos = {name: repo for name, repo in settings.repos.items() if asker.sees_all or asker.may_use(repo.spaces)}
        keys |= {f"[repos.{name}] allow_hosts": repo.allow_hosts for name, repo in repos.items()}
    return [(host, key) for key, hosts in keys.items() for host in hosts]


async def visible(db: Reader, asker: Asker) -> list[AllowedHost]:
    """Newest first. An admin sees every space's in private, and anyone else only this space's."""
    where = "1 = 1" if asker.sees_all else "space = :space"
    sql = f"SELECT * FROM allowed_hosts WHERE {where} ORDER BY id DESC LIMIT {MAX_LISTED}"
    return [AllowedHost(*row) for row in await db.all(sql, space=asker.origin.space)]


async def open_to(db: Reader, space: str, task_id: int) -> list[str]:
    sql = "SELECT DISTINCT host FROM allowed_hosts WHERE space = :space AND task_id IN (0, :task) ORDER BY host"
    return await db.column(sql, space=space, task=task_id)


def checked(text: str) -> str:
    """The host in its one spelling, if it is one that can be allowed from chat."""
    try:
        host, wildcard = Pattern.parse(text.strip())
    except ValueError as error:
        raise Refused(f"{error}.") from None
    if as_address(host.name) or "." not in host.name:
        raise Refused(
            f"Only a public host's name can be allowed from chat. The operator can list {host} in the config."
        )
    return str(Pattern(Host(host.name, None if host.port == 443 else host.port), wildcard))


async def allow(tx: Tx, person: str, host: str, space: str, task_id: int = 0) -> None:
    """`host` comes from `checked`, and the caller has made sure that the person is an admin."""
    if not task_id and len({*await open_to(tx, space, 0), host}) > MAX_FOR_A_SPACE:
        raise Refused(f"A space can have {MAX_FOR_A_SPACE} allowed hosts. Withdraw some with `/hosts withdraw HOST`.")
    if await tx.insert_if_new(
        "allowed_hosts", "id", host=host, space=space, task_id=task_id, person=person, at=tx.now()
    ):
        detail = f"{host}, for {'this task' if task_id else 'the space'}"
        await audit.record(tx, person, "allowed a host", space, detail, task_id or None)


async def withdraw(tx: Tx, asker: Asker, number: int) -> AllowedHost:
    """It takes effect at the next request, in a running command too."""
    if asker.role < Role.admin:
        raise Refused("Only an admin can withdraw a host.")
    row = await tx.one("SELECT * FROM allowed_hosts WHERE id = :id", id=number)
    if row is None or not (asker.sees_all or row["space"] == asker.origin.space):
        raise Refused("That host is not allowed here. It may have been withdrawn already.")
    await tx.run("DELETE FROM allowed_hosts WHERE id = :id", id=number)
    gone = AllowedHost(*row)
    await audit.record(tx, asker.origin.person, "withdrew a host", gone.space, gone.host, gone.task_id or None)
    return gone
