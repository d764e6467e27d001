"""Polling followed pull requests. Any worker may poll any of them, since all that is known is in their rows."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from agents.automation.pull_requests import news, waking
from agents.automation.pull_requests.news import Look, News
from agents.board import notices, transitions
from agents.board.permissions import Principal, allows
from agents.board.task import Task, fetch
from agents.forges.protocol import Event, RateLimited
from agents.repos import followed
from agents.repos.followed import KEY, TOPIC, Followed
from agents.repos.repo import Repo
from agents.services import Services
from router.access import Role
from router.failures import Refused, StoreError, log
from router.markdown.quoting import literal
from router.store import Tx, load
from router.text import redact

BATCH = 8
DAY = 86400
GIVE_UP_DAYS, QUIET_FACTOR = 30, 5
UNREADABLE, LIMITED = "but the forge cannot be read now", "but the forge's rate limit is being waited out"
CLOSE_AFTER_SECONDS = 600
"""A call to the forge may be under way on a repository that a reload has replaced."""
DUE = """
    SELECT * FROM pull_requests WHERE poll_at IS NOT NULL AND poll_at <= :now AND repo IN :repos
    ORDER BY poll_at LIMIT :limit
"""
TAKE = f"UPDATE pull_requests SET poll_at = :later WHERE {KEY} AND poll_at <= :now RETURNING *"
HASTEN = """
    UPDATE pull_requests SET poll_at = :now
    WHERE poll_at IS NOT NULL AND poll_at > :now AND repo = :repo AND (number IN :numbers OR :any = 1)
"""
COUNTED = "SELECT 1 FROM pull_requests WHERE repo = :repo AND number = :number AND merged_at IS NOT NULL"


async def run(services: Services) -> None:
    """Poll, and keep spare checkouts in stock, until cancelled."""
    last_seen: dict[Repo, float] = {}

    async def restock() -> None:
        last_seen.update(dict.fromkeys(services.repos.values(), now := time.monotonic()))
        for repo in [repo for repo, seen in last_seen.items() if now - seen > CLOSE_AFTER_SECONDS]:
            del last_seen[repo]
            await _close({repo})
        for repo in list(services.repos.values()):
            await repo.restock()

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(services.db.signals.repeat(restock))
            group.create_task(services.db.signals.repeat(partial(poll_due, services, {}), TOPIC))
    finally:
        await _close({*last_seen, *services.repos.values()})


async def _close(repos: set[Repo]) -> None:
    for repo in repos:
        if repo.forge:
            await repo.forge.close()


async def hasten(tx: Tx, repo: str, event: Event) -> None:
    """A webhook only moves the next poll forward. Nothing that it says is believed."""
    await tx.run(
        HASTEN, repo=repo, numbers=event.numbers, any=int(not event.numbers and bool(event.commit or event.branch))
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
            interval = repo.settings.poll_seconds * (1 if tx.now() - row.active_at < DAY else QUIET_FACTOR)
            taken += await followed.select(tx, TAKE, **row.key, later=tx.now() + interval)
        if len(due) == BATCH:
            tx.notify(TOPIC)
    await asyncio.gather(*(_poll_guarded(services, repos[row.repo], row) for row in taken))


async def _poll_guarded(services: Services, repo: Repo, row: Followed) -> None:
    try:
        try:
            await _poll(services, repo, row)
        except Refused as refusal:
            async with services.db.transaction((await fetch(services.db, row.task_id)).space) as tx:
                await _note_trouble(tx, row, refusal)
    except StoreError:
        pass  # The next poll finds the same news.
    except Exception:
        log.exception("a pull request could not be followed", repo=row.repo, number=row.number)


async def _poll(services: Services, repo: Repo, row: Followed) -> None:
    db, look = services.db, await news.look_at(repo, row.number)
    task = await fetch(db, row.task_id)
    role = await services.access.lowest(db, task.actors)
    if why := _why_not_followed(repo, Principal(task.origin, role), row, look):
        await _stop_following(services, task, row, why)
        return
    found = news.news_in(look, set(load(row.seen)))
    has_news = bool(found.keys and row.may_wake and task.spec.can_be_woken and task.state != "cancelled")
    ripe_at = (row.news_at or db.now()) + waking.seconds_to_gather(repo, look, found)
    # News waits for a task that is at work, which may be mending that very thing. A forge can also lag behind a push.
    is_ripe = has_news and task.finished and ripe_at <= db.now()
    is_ripe = is_ripe and (await repo.mirror.refresh()).tip(row.branch) == look.pull.commit
    report = await news.report(repo, found) if is_ripe else ""
    async with db.transaction(task.space) as tx:
        current = await _current(tx, row)
        if current is None or replace(current, poll_at=row.poll_at) != row:
            return  # A push or another node has changed it meanwhile, so this look may be out of date.
        task = await fetch(tx, row.task_id)
        changes = {name: value for name, value in (look.columns | {"note": ""}).items() if getattr(row, name) != value}
        if changes:
            await followed.update(tx, row, **changes, active_at=tx.now())
            transitions.show_change(tx, task)
        if look.pull.state != "open":
            await _end(tx, task, row, look)
        elif is_ripe and task.finished and not allows(role, "change_things"):
            await _stop_waking(tx, task, row, found)
        elif is_ripe and task.finished:
            await waking.wake(tx, services, task, row, found, report)
        elif has_news != bool(row.news_at):
            await followed.update(tx, row, news_at=tx.now() if has_news else None)
        elif not (changes or has_news):
            await _give_up_if_quiet(tx, task, row)
        if has_news and not is_ripe and tx.now() < ripe_at < (current.poll_at or 0):
            await followed.update(tx, row, poll_at=ripe_at)


def _why_not_followed(repo: Repo, asker: Principal, row: Followed, look: Look) -> str:
    """The config and people's roles may have changed since the push."""
    if not asker.may_use(repo.settings.spaces) or (asker.origin.private and asker.role is Role.stranger):
        return "no longer followed, since the repository is not open here"
    # One of the two can differ by itself: a project can be renamed, and a merged branch deleted.
    if redact(look.pull.url) != row.url and look.pull.branch != row.branch:
        return "no longer followed, since the config now names another repository"
    return ""


async def _stop_following(services: Services, task: Task, row: Followed, why: str) -> None:
    async with services.db.transaction(task.space) as tx:
        await followed.update(tx, row, poll_at=None, news_at=None, note=why)
        transitions.show_change(tx, await fetch(tx, task.id))


async def _stop_waking(tx: Tx, task: Task, row: Followed, found: News) -> None:
    await followed.update(tx, row, may_wake=0, news_at=None)
    transitions.show_change(tx, task)
    why = f"#{task.id} cannot do it, because someone who asked for it is no longer a member."
    await notices.tell(tx, task, f"{waking.named(row)} needs work: {found.summary}. {why}", notify=False)


async def _current(tx: Tx, row: Followed) -> Followed | None:
    return next(iter(await followed.select(tx, f"SELECT * FROM pull_requests WHERE {KEY} FOR UPDATE", **row.key)), None)


async def _end(tx: Tx, task: Task, row: Followed, look: Look) -> None:
    await tx.lock(f"pull request {row.repo} {row.number}")  # Tasks in several spaces may follow it.
    is_first = look.pull.state == "merged" and not await tx.all(COUNTED, **row.key)
    await followed.update(tx, row, poll_at=None, news_at=None, merged_at=tx.now() if is_first else None)
    await notices.tell(tx, task, f"{waking.named(row)} was {look.pull.state}.", notify=False)


async def _give_up_if_quiet(tx: Tx, task: Task, row: Followed) -> None:
    if tx.now() - row.active_at > GIVE_UP_DAYS * DAY:
        await followed.update(tx, row, poll_at=None, note=f"not followed after {GIVE_UP_DAYS} quiet days")
        transitions.show_change(tx, task)


async def _note_trouble(tx: Tx, row: Followed, refusal: Refused) -> None:
    """The card shows it at once. The thread is told once, and only if a second poll fails too."""
    if not (current := await _current(tx, row)) or current.poll_at is None:
        return
    task = await fetch(tx, row.task_id)
    if isinstance(refusal, RateLimited):
        await followed.update(tx, row, poll_at=tx.now() + refusal.seconds)
    if current.note:
        text = f"{waking.named(row)} cannot be followed for now, and I will keep trying.\n{literal(str(refusal))}"
        await notices.tell(tx, task, text, once=f"unreadable:{task.id}:{row.repo}:{row.number}:{current.active_at}")
        await _give_up_if_quiet(tx, task, current)
    else:
        await followed.update(tx, row, note=LIMITED if isinstance(refusal, RateLimited) else UNREADABLE)
        transitions.show_change(tx, task)
