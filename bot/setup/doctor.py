"""`crewline doctor`: every check, in order."""

from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path

from bot.config import loading
from bot.setup import host, models, report, repos, services
from router.failures import Misconfigured
from router.platforms.protocol import Finding
from router.text import plural


async def examine(path: Path | None) -> bool:
    """Print each finding as it comes. Returns whether nothing failed."""
    states: Counter[str] = Counter()
    async for finding in _findings(path):
        report.show([finding])
        states[finding.state] += 1
    print(f"\n{plural(states['failed'], 'failure')}, {plural(states['warning'], 'warning')}.")
    return not states["failed"]


async def _findings(path: Path | None) -> AsyncIterator[Finding]:
    try:
        config = loading.load(path)
    except Misconfigured as error:
        for fault in str(error).splitlines():
            yield Finding("Config", "failed", fault)
        return
    yield host.config_file(config, path)
    yield await host.database(config.store.url)
    yield host.workspace(config)
    if config.node.worker:
        yield await host.sandbox(config)
        for finding in (*host.programs(config), *await models.check(config), *await repos.check(config)):
            yield finding
        for name in config.mcp:
            yield await services.check_mcp(name, config)
    if not config.platforms:
        fix = "Run `crewline init`, or add a platform's table to the config."
        yield Finding("Platforms", "warning", "None is set up, so work can come only from this host.", fix)
    for name, settings in config.platforms.items():
        for finding in await services.check_platform(name, settings):
            yield finding
