"""Connecting by a URL that was written for libpq, as hosting providers give them."""

import asyncio
import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import asyncpg

from router.config.tls import trusted
from router.failures import Misconfigured

# asyncpg would send these to the server as settings, and be refused. Our own timeouts do their work.
IGNORED = ("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout", "sslsni")
FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
DEFAULT_ROOTS = "~/.postgresql/root.crt"
CONNECT_SECONDS = 5.0
REFUSALS = (
    ValueError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.SyntaxOrAccessError,
    asyncpg.DataError,
    asyncpg.CantChangeRuntimeParamError,
)


async def connect(url: str, command_timeout: float | None = None) -> tuple[asyncpg.Connection, dict[str, Any]]:
    """A connection, and the arguments for more like it. What no retry would mend raises `Misconfigured`."""
    try:
        options, pooled = await asyncio.to_thread(_options, url)
        options["command_timeout"] = command_timeout
        connection = await asyncpg.connect(**options)
        if pooled is None and await _is_pooled(connection):
            await connection.close()
            options["statement_cache_size"] = 0
            connection = await asyncpg.connect(**options)
    except ssl.SSLCertVerificationError as error:
        fix = "Name its authority's file in sslrootcert"
        raise Misconfigured(f"[store] url: its certificate was refused: {error.verify_message}. {fix}.") from None
    except REFUSALS as error:
        raise Misconfigured(f"[store] url: PostgreSQL refused it: {error}.") from None
    except ConnectionError as error:
        if "rejected SSL upgrade" not in str(error):
            raise
        raise Misconfigured("[store] url: it asks for TLS, which that server does not offer.") from None
    return connection, options


def through_a_pooler(options: dict[str, Any]) -> bool:
    """A pooler may give each transaction another session, which has neither our statements nor our `LISTEN`."""
    return not options["statement_cache_size"]


async def _is_pooled(connection: asyncpg.Connection) -> bool:
    """A pooler greets its clients with a process id of its own."""
    return await connection.execute(f"SELECT 1 WHERE pg_backend_pid() = {connection.get_server_pid()}") != "SELECT 1"


def _options(url: str) -> tuple[dict[str, Any], bool | None]:
    address, _, text = url.partition("?")
    query = {key: value for key, value in parse_qsl(text) if key not in IGNORED}
    pooled = query.pop("pgbouncer").lower() == "true" if "pgbouncer" in query else None
    timeout = float(query.pop("connect_timeout", 0)) or CONNECT_SECONDS
    options: dict[str, Any] = {"timeout": timeout, "statement_cache_size": 0 if pooled else 512}
    if query.pop("gssencmode", "") == "require":
        raise Misconfigured("[store] url: gssencmode=require is not supported. Use sslmode=verify-full.")
    if query.get("sslrootcert") == "system":
        query |= {"sslmode": "verify-full", "sslrootcert": ""}
    # asyncpg has no channel binding. Checking the certificate keeps out the same impostor.
    if query.pop("channel_binding", "") == "require" and query.get("sslmode") != "verify-ca":
        query["sslmode"] = "verify-full"
    for key in FILES:
        if query.get(key) and not Path(query[key]).is_file():
            raise Misconfigured(f"[store] url: {key} names {query[key]}, which is not a file.")
    if query.get("sslmode") == "verify-full" and not query.get("sslrootcert") and not _has_own_roots(url):
        options["ssl"] = _system_roots(query)
    return options | {"dsn": f"{address}?{urlencode(query)}" if query else address}, pooled


def _has_own_roots(url: str) -> bool:
    found = "PGSSLROOTCERT" in os.environ or os.path.exists(os.path.expanduser(DEFAULT_ROOTS))
    return found and "sslrootcert=system" not in url


def _system_roots(query: dict[str, str]) -> ssl.SSLContext:
    if "sslcert" not in query:
        return trusted()
    context = ssl.create_default_context()
    context.load_cert_chain(query["sslcert"], query.get("sslkey"), query.get("sslpassword"))
    return context
