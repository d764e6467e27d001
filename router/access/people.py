"""Letting people in and removing them while the service runs: pairing codes and roles set by admins."""

import secrets
from collections.abc import Sequence

from router.access.access import Access, Role
from router.failures import Refused
from router.messages import Origin
from router.store import Reader, Row, Tx, key_values

CODE_SECONDS = 24 * 3600
MAX_OPEN_CODES = 100
ALPHABET = "ABCDEFGHJKMNPQRSTVWXYZ23456789"
FIRST_ADMIN = "first_admin_code"
NOT_THE_FIRST_CODE = "That is not the code shown at start-up. A pairing code is for an admin to enter."

NEW_CODE = """
    INSERT INTO people (person, name, code, code_at) VALUES (:person, :name, :code, :now)
    ON CONFLICT (person) DO UPDATE SET name = excluded.name, code = excluded.code, code_at = excluded.code_at
    WHERE people.code_at < :expired AND people.role = ''
    RETURNING code
"""


def _code(length: int) -> str:
    return "".join(secrets.choice(ALPHABET) for _ in range(length))


def _as_issued(typed: str) -> str:
    return "".join(filter(str.isalnum, typed)).upper()


async def pairing_code(tx: Tx, stranger: Origin) -> str | None:
    """A new code, at most once a day for each stranger and never for someone who was removed."""
    await tx.lock("pairing codes")
    expired = tx.now() - CODE_SECONDS
    open_codes = await tx.value("SELECT count(*) FROM people WHERE code > '' AND code_at > :expired", expired=expired)
    if open_codes >= MAX_OPEN_CODES:
        return None
    code: str | None = await tx.value(
        NEW_CODE, person=stranger.person, name=stranger.name, code=_code(8), expired=expired
    )
    return code


async def holder_of(db: Reader, code: str) -> Row:
    row = await db.one(
        "SELECT person, name FROM people WHERE code = :code AND code_at > :expired",
        code=_as_issued(code),
        expired=db.now() - CODE_SECONDS,
    )
    if row is None:
        raise Refused("No one has that code. Codes last a day; the person gets a new one by writing to me again.")
    return row


async def set_role(tx: Tx, person: str, role: Role) -> None:
    await tx.upsert("people", "person", person=person, role=role.name, code=None)
    if role is Role.admin:
        await key_values.drop(tx, FIRST_ADMIN)


async def known(db: Reader) -> Sequence[Row]:
    return await db.all("SELECT person, name, role, code FROM people ORDER BY person")


async def first_admin_code(tx: Tx) -> str:
    code = await key_values.get(tx, FIRST_ADMIN) or _code(12)
    await key_values.put(tx, FIRST_ADMIN, code)
    return code


async def is_first_admin_code(db: Reader, access: Access, typed: str) -> bool:
    """The code may linger in a log, so it is void once there is an admin, even one that the config has added."""
    code = await key_values.get(db, FIRST_ADMIN)
    right = code is not None and secrets.compare_digest(code.encode(), _as_issued(typed).encode())
    return right and not await access.admins(db)
