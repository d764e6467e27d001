"""Asking each connection's server whether it takes our settings. One GET goes to each, and nothing is changed."""

import asyncio
from urllib.parse import urlsplit

from agents.config.connections import ConnectionSettings
from agents.egress.targets import Route, Target
from agents.egress.upstream import Upstream
from bot.config.schema import Config
from router.failures import Refused
from router.platforms.protocol import Finding

TIMEOUT_SECONDS = 20


async def check(config: Config) -> list[Finding]:
    return list(await asyncio.gather(*(_check(*each) for each in config.connections.items())))


async def _check(name: str, connection: ConnectionSettings) -> Finding:
    subject, table = f"Connection {name}", f"[connections.{name}]"
    path = connection.probe or urlsplit(connection.url).path or "/"
    route = Route(Target.parse(f"{connection.scheme}://{connection.host}{path}"), name=name, connection=connection)
    upstream = Upstream()
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS), upstream.send(route, "GET", {}, b"") as answer:
            status = answer.status
    except (Refused, TimeoutError) as error:
        detail = str(error) or "It did not answer."
        return Finding(subject, "failed", detail, f"Check the network, any proxy, and {table} url and ca_file.")
    finally:
        await upstream.close()
    said = f"GET {path} was answered with status {status}"
    if status < 300:
        return Finding(subject, "ok", f"{said}.")
    if status == 401 or (status == 403 and connection.probe):
        return Finding(subject, "failed", f"{said}: the credential was rejected.", f"Correct {table} headers.")
    if status >= 500 or connection.probe:
        return Finding(subject, "failed", f"{said}.", f"Check the service, and {table} url and probe.")
    fix = f"Set {table} probe to a path that answers 200."
    doubt = "the credential works" if connection.headers else "the service works"
    return Finding(subject, "warning", f"{said}, which does not show whether {doubt}.", fix)
