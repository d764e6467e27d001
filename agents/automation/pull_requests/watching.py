"""When to poll each followed pull request. Any worker may poll any of them, since their state is in the database."""

import asyncio
import time
from functools import partial

from agents.automation.pull_requests import polling
from agents.forges.protocol import Event
from agents.repos import followed
from agents.repos.followed import KEY, TOPIC
from agents.repos.housekeeping import Housekeeping
from agents.services import Services
from router.store import Tx

BATCH = 8
QUIET_FACTOR = 5
"""After a day without news, a pull request is polled this many times less often."""
DUE = """
    SELECT * FROM pull_requests WHERE poll_at IS NOT NULL AND poll_at <= :now AND repo IN :repos
    ORDER BY poll_at LIMIT :limit
"""
TAKE = f"UPDATE pull_requests SET poll_at = :later WHERE {KEY} AND poll_at <= :now RETURNING *"
POLL_SOON = """
    UPDATE pull_requests SET poll_at = :now
    WHERE poll_at IS NOT NULL AND poll_at > :now AND repo = :repo AND (number IN :numbers OR :any = 1)
"""


async def run(services: Services) -> None:
    """Poll, and keep spare checkouts in stock, until cancelled."""
    housekeeping = Housekeeping(lambda: services.repos.values())
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(services.db.signals.repeat(housekeeping.run_once))
            group.create_task(services.db.signals.repeat(partial(poll_due, services, {}), TOPIC))
    finally:
        await housekeeping.close()


async def poll_soon(tx: Tx, repo: str, event: Event) -> None:
    """A webhook only moves the next poll forward. Nothing that it says is believed."""
    await tx.run(
        POLL_SOON, repo=repo, numbers=event.numbers, any=int(not event.numbers and bool(event.commit or event.branch))
    )
    tx.notify(TOPIC)


async def poll_due(services: Services, not_before: dict[str, float]) -> None:
    """`not_before` says, on the monotonic clock, when each forge's rate limit has room again."""
    db, now = services.db, time.monotonic()
    repos = {name: repo for name, repo in services.repos.items() if repo.forge and not_before.get(name, now) <= now}
    if not (repos and (due := await followed.select(db, DUE, repos=list(repos), limit=BATCH))):
        return
    taken = []
    async with db.transaction("pull requests") as tx:
        for row in due:
            repo = repos[row.repo]
            if wait := repo.require_forge().poll_wait():
                not_before[row.repo] = now + wait  # The row stays due, so that it keeps its place in the queue.
                continue
            interval = repo.settings.poll_seconds * (1 if tx.now() - row.active_at < polling.DAY else QUIET_FACTOR)
            taken += await followed.select(tx, TAKE, **row.key, later=tx.now() + interval)
        if len(due) == BATCH:
            tx.notify(TOPIC)
    await asyncio.gather(*(polling.poll(services, repos[row.repo], row) for row in taken))
