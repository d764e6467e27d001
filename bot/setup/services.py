"""Asking the chat platforms and MCP servers whether they take our settings. Nothing is posted or changed."""

import asyncio
import fnmatch

from agents.mcp.servers import try_server
from bot.config.schema import Config
from bot.platforms import adapters
from router.config.settings import PlatformAccess
from router.failures import Misconfigured, Refused
from router.platforms.protocol import Diagnoses, Finding
from router.store import Database
from router.store.opening import sqlite_path
from router.store.postgres import Postgres
from router.store.sqlite import Sqlite
from router.text import did_you_mean, plural

TIMEOUT_SECONDS = 30


async def check_platform(name: str, settings: PlatformAccess) -> list[Finding]:
    title = adapters.TITLES[name]
    try:
        platform, _ = adapters.build(name, settings)
        assert isinstance(platform, Diagnoses)
        try:
            return await asyncio.wait_for(platform.diagnose(), TIMEOUT_SECONDS)
        finally:
            await platform.close()
    except Misconfigured as error:
        return [Finding(title, "failed", "Its settings cannot be used.", str(error))]
    except Exception as error:
        timed_out = isinstance(error, TimeoutError)
        detail = "It did not answer." if timed_out else f"Its answer was not understood: {error!r}"
        return [Finding(title, "failed", detail, f"Check the network, any proxy, and [{name}] api_url.")]


async def check_mcp(name: str, config: Config) -> Finding:
    subject, server = f"MCP server {name}", config.mcp[name]
    try:
        tools = await try_server(name, server, config.program_secrets)
    except Refused as refusal:
        fix = f"Correct [mcp.{name}], or {'the server' if server.url else 'install its program'}."
        return Finding(subject, "failed", f"It does not work: {refusal}", fix)
    names = [tool.name for tool in tools]
    if unknown := [glob for glob in (*server.read_only, *server.no_approval) if not fnmatch.filter(names, glob)]:
        detail = f"It has no tool {unknown[0]}.{did_you_mean(unknown[0], names)}"
        return Finding(subject, "warning", detail, f"Correct read_only or no_approval in [mcp.{name}].")
    return Finding(subject, "ok" if tools else "warning", f"It answers, and lists {plural(len(tools), 'tool')}.")


async def check_whatsapp_webhook(url: str, phone_number_id: str) -> Finding:
    """The database is opened by its driver alone, so that it is neither made nor upgraded."""
    from bot.platforms.whatsapp.arrivals import check_webhook

    path = sqlite_path(url)
    if not path or path.exists():
        db = Database(await (Sqlite.connect(path) if path else Postgres.connect(url)))
        try:
            if await db.all(db.driver.tables_query):
                return await check_webhook(db, phone_number_id)
        finally:
            await db.close()
    fix = "Start `crewline run`, write to the bot, and run the doctor again."
    return Finding("WhatsApp webhook", "warning", "None can have arrived, since the service has never run.", fix)
