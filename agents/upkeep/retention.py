"""Pruning, in the background.

What is old is found by slow reads, which hold up no one. It is deleted in short transactions that check each row again,
since a task can be revived at any moment. The search starts from what is left, so history adds nothing to its cost.
"""

import asyncio
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

from agents.config.retention import RetentionSettings
from agents.upkeep import clock_watch, folders
from agents.upkeep.rules import RULES, Rule
from router.failures import log
from router.inbox.links import PLACES_DAYS
from router.store import Database, Reader, Tx, leases

LEASE = "retention"
DAY = 86400
FIRST_PASS_SECONDS = 600.0
"""The first pass waits, because catch-up after long downtime needs the old messages to tell what was answered."""
EVERY_SECONDS = 6 * 3600.0
PAGE = 1000
REST_SECONDS = 0.02
ROWS_AT_ONCE = {"files": 2, "saved_commits": 2, "steps": 20}
"""One row of these tables can be megabytes long."""


async def run(db: Database, settings: RetentionSettings, workspace: Path, node: str) -> NoReturn:
    async def keep_pruning(_: leases.Lease) -> NoReturn:
        while True:
            try:
                # If the clock had jumped a year ahead, everything would look old.
                await db.signals.until(lambda: clock_watch.is_believed(db))
                log.info("pruned", **await prune(db, settings, workspace))
            except Exception:
                log.exception("pruning failed, and will be tried again")
            await asyncio.sleep(EVERY_SECONDS)

    await asyncio.sleep(FIRST_PASS_SECONDS)
    await leases.hold(db, LEASE, node, keep_pruning)


async def prune(db: Database, settings: RetentionSettings, workspace: Path) -> Counter[str]:
    """Run one pass, and return how many items of each kind were deleted."""
    days = {
        "transcripts": settings.transcript_days,
        "folders": settings.folder_days,
        "messages": settings.message_days,
        "threads": settings.thread_days,
        "places": PLACES_DAYS,
    }
    cutoffs = {kind: db.now() - count * DAY for kind, count in days.items()}
    pruned: Counter[str] = Counter()
    for rule in RULES:
        pruned[rule.table] += await _sweep(db, rule, cutoffs)
    pruned["folders"] = await folders.prune(db, workspace, cutoffs["folders"])
    return +pruned


async def _sweep(db: Database, rule: Rule, cutoffs: dict[str, float]) -> int:
    async def rule_params(reader: Reader) -> dict[str, Any]:
        return cutoffs | ({"spared": await rule.spared(reader)} if rule.spared else {})

    slots = ", ".join(f":{column}" for column in rule.key.split(", "))
    key: dict[str, Any] = {}
    deleted = 0
    while True:
        onward = f"({rule.key}) > ({slots}) AND" if key else ""
        find = f"SELECT {rule.key} FROM {rule.table} WHERE {onward} {rule.expired} ORDER BY {rule.key} LIMIT {PAGE}"
        found = [{**row} for row in await db.slow.all(find, **key, **await rule_params(db.slow))]
        if not found:
            return deleted
        for start in range(0, len(found), size := ROWS_AT_ONCE.get(rule.table, 50)):
            started = time.monotonic()
            async with db.transaction() as tx:
                deleted += await _delete(tx, rule, found[start : start + size], await rule_params(tx))
            await asyncio.sleep(max(REST_SECONDS, 3 * (time.monotonic() - started)))  # It held up every writer.
        key = found[-1]


async def _delete(tx: Tx, rule: Rule, keys: list[dict[str, Any]], params: dict[str, Any]) -> int:
    """Those of the rows that are still expired."""
    values = {f"{column}_{n}": value for n, key in enumerate(keys) for column, value in key.items()}
    listed = " OR ".join(" AND ".join(f"{column} = :{column}_{n}" for column in key) for n, key in enumerate(keys))
    sql = f"DELETE FROM {rule.table} WHERE ({listed}) AND {rule.expired} RETURNING {rule.key}, {rule.owner} AS owner"
    rows = await tx.all(sql, **values, **params)
    if rule.then:
        used = re.findall(r":(\w+)", rule.then)
        for row in {tuple(row[name] for name in used): row for row in rows}.values():
            await tx.run(rule.then, **row)
    return len(rows)
