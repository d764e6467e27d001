"""`crewline doctor`: every check, in order."""

import logging
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path

import structlog

from bot.config import loading
from bot.config.schema import Config
from bot.setup import connections, host, live, models, programs, report, repos, services
from router.failures import Misconfigured
from router.platforms.protocol import Finding
from router.text import plural


async def examine(path: Path | None, chat: str | None = None) -> bool:
    """Print each finding as it comes, with the live ones if there is a `chat`. Returns whether nothing failed."""
    states: Counter[str] = Counter()
    async for finding in _findings(path, chat):
        report.show([finding])
        states[finding.state] += 1
    print(f"\n{plural(states['failed'], 'failure')}, {plural(states['warning'], 'warning')}.")
    return not states["failed"]


def silence_the_log() -> None:
    """The findings say all that it would, with secrets masked."""
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    logging.disable()


async def _findings(path: Path | None, chat: str | None) -> AsyncIterator[Finding]:
    try:
        config = loading.load(path)
    except Misconfigured as error:
        for fault in str(error).splitlines():
            yield Finding("Config", "failed", fault)
        return
    if address := None if chat is None else live.address_of(chat, config):
        yield Finding("Versions", "ok", live.versions(address))
    yield host.config_file(config, path)
    yield (database := await host.database(config.store.url))
    yield host.workspace(config)
    if config.node.worker:
        async for finding in _of_a_worker(config):
            yield finding
    if not config.platforms:
        fix = "Run `crewline init`, or add a platform's table to the config."
        yield Finding("Platforms", "warning", "None is set up, so work can come only from this host.", fix)
    for name, settings in config.platforms.items():
        for finding in await services.check_platform(name, settings):
            yield finding
    if config.whatsapp and database.state != "failed":
        yield await services.check_whatsapp_webhook(config.store.url, config.whatsapp.phone_number_id)
    if address and database.state != "ok":  # Opening it would fail, or upgrade it.
        yield Finding("Live check", "failed", "It was not run.", "See to the database first.")
    elif address:
        async for finding in live.check(config, path, address):
            yield finding


async def _of_a_worker(config: Config) -> AsyncIterator[Finding]:
    yield await host.sandbox(config)
    for finding in programs.check(config):
        yield finding
    for check in (models.check, repos.check, connections.check):
        for finding in await check(config):
            yield finding
    for name in config.mcp:
        yield await services.check_mcp(name, config)
