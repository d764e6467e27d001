"""The dashboard's links and sessions. Only a keyed hash of each secret is kept here."""

import hmac
import re
import secrets
from contextlib import suppress
from typing import Literal

from router.messages import Origin
from router.store import Reader, Tx
from router.store.codec import dump, parse
from router.text.redaction import MASK

Kind = Literal["link", "session"]
SECONDS: dict[Kind, int] = {"link": 10 * 60, "session": 12 * 3600}
LINK_SECRET = re.compile(r"(?<=/login#)\w+")

LIVE = "FROM logins WHERE digest = :digest AND kind = :kind AND expires_at > :now"


def _digest(key: str, secret: str) -> str:
    return hmac.new(key.encode(), ascii(secret).encode(), "sha256").hexdigest()


async def issue(tx: Tx, key: str, kind: Kind, origin: Origin) -> str:
    """Returns the secret."""
    await tx.run("DELETE FROM logins WHERE expires_at <= :now")
    secret = secrets.token_hex(20)
    expires_at = tx.now() + SECONDS[kind]
    await tx.insert("logins", digest=_digest(key, secret), kind=kind, origin=dump(origin), expires_at=expires_at)
    return secret


async def link(tx: Tx, key: str, origin: Origin, dashboard_url: str) -> str:
    """The secret is in the fragment, which is never sent to a server: no preview or proxy log gets hold of it."""
    return f"{dashboard_url}/login#{await issue(tx, key, 'link', origin)}"


async def holder(db: Reader, key: str, kind: Kind, secret: str) -> Origin | None:
    stored = await db.value(f"SELECT origin {LIVE}", digest=_digest(key, secret), kind=kind)
    return parse(Origin, stored) if stored else None


async def end(tx: Tx, key: str, kind: Kind, secret: str) -> bool:
    """False if it had ended already."""
    return bool(await tx.run(f"DELETE {LIVE} RETURNING kind", digest=_digest(key, secret), kind=kind))


async def holders(db: Reader) -> dict[str, Origin]:
    """Of every live link and session, by its digest."""
    found = {}
    for row in await db.all("SELECT digest, origin FROM logins WHERE expires_at > :now"):
        with suppress(ValueError):  # A damaged row lets no one in.
            found[row["digest"]] = parse(Origin, row["origin"])
    return found


async def revoke(tx: Tx, digest: str) -> None:
    await tx.run("DELETE FROM logins WHERE digest = :digest", digest=digest)


def without_links(text: str) -> str:
    """For showing someone a message that was sent to someone else."""
    return LINK_SECRET.sub(MASK, text)
