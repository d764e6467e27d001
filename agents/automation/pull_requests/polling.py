"""One poll of a followed pull request: storing how it stands, and waking its task if it has news."""

from dataclasses import replace

from agents.automation.pull_requests import news, waking
from agents.automation.pull_requests.news import News, Snapshot
from agents.board import notices, transitions
from agents.board.permissions import Principal, allows
from agents.board.task import Task, fetch
from agents.forges.protocol import RateLimited
from agents.repos import followed, records
from agents.repos.followed import KEY, Followed
from agents.repos.repo import Repo
from agents.services import Services
from router.access import Role
from router.failures import Refused, StoreError, log
from router.markdown.quoting import literal
from router.store import Tx, load
from router.text import redact

DAY = 86400
GIVE_UP_DAYS = 30
UNREADABLE, LIMITED = "but the forge cannot be read now", "but the forge's rate limit is being waited out"
COUNTED = "SELECT 1 FROM pull_requests WHERE repo = :repo AND number = :number AND merged_at IS NOT NULL"


async def poll(services: Services, repo: Repo, row: Followed) -> None:
    """It raises nothing, so that one pull request cannot stop the polls of the others."""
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
    db = services.db
    failed_with_base = await records.failed_with_base(db, row.task_id, row.repo) if row.draft and row.may_wake else ""
    snapshot = await news.take_snapshot(repo, row.number, failed_with_base)
    task = await fetch(db, row.task_id)
    role = await services.access.lowest(db, task.actors, task.origin)
    if why := _why_not_followed(repo, Principal(task.origin, role), row, snapshot):
        await _stop_following(services, task, row, why)
        return
    found = news.news_in(snapshot, set(load(row.seen)))
    has_news = bool(found.keys and row.may_wake and task.spec.can_be_woken and task.state != "cancelled")
    wake_at = (row.news_at or db.now()) + waking.seconds_to_gather(repo, snapshot, found)
    # A task that is running may be fixing this already, so its news waits. So does news about an outdated commit.
    wakes_now = has_news and task.finished and wake_at <= db.now()
    wakes_now = wakes_now and (await repo.mirror.refresh()).tip(row.branch) == snapshot.pull.commit
    report = await news.report(repo, found) if wakes_now else ""
    async with db.transaction(task.space) as tx:
        current = await _current(tx, row)
        if current is None or replace(current, poll_at=row.poll_at) != row:
            return  # A push or another node has changed it meanwhile, so this snapshot may be out of date.
        task = await fetch(tx, row.task_id)
        changes = {
            name: value for name, value in (snapshot.columns | {"note": ""}).items() if getattr(row, name) != value
        }
        if changes:
            await followed.update(tx, row, **changes, active_at=tx.now())
            transitions.show_change(tx, task)
        if snapshot.pull.state != "open":
            await _end(tx, task, row, snapshot)
        elif wakes_now and task.finished and not allows(role, "change_things"):
            await _stop_waking(tx, task, row, found)
        elif wakes_now and task.finished:
            await waking.wake(tx, services, task, row, found, report)
        elif has_news != bool(row.news_at):
            await followed.update(tx, row, news_at=tx.now() if has_news else None)
        elif not (changes or has_news):
            await _give_up_if_quiet(tx, task, row)
        if has_news and not wakes_now and tx.now() < wake_at < (current.poll_at or 0):
            await followed.update(tx, row, poll_at=wake_at)


def _why_not_followed(repo: Repo, asker: Principal, row: Followed, snapshot: Snapshot) -> str:
    """The config and people's roles may have changed since the push."""
    if not asker.may_use(repo.settings.spaces) or (asker.origin.private and asker.role is Role.stranger):
        return "no longer followed, since the repository is not open here"
    # One of the two can differ by itself: a project can be renamed, and a merged branch deleted.
    if redact(snapshot.pull.url) != row.url and snapshot.pull.branch != row.branch:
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


async def _end(tx: Tx, task: Task, row: Followed, snapshot: Snapshot) -> None:
    await tx.lock(f"pull request {row.repo} {row.number}")  # Tasks in several spaces may follow it.
    is_first = snapshot.pull.state == "merged" and not await tx.all(COUNTED, **row.key)
    await followed.update(tx, row, poll_at=None, news_at=None, merged_at=tx.now() if is_first else None)
    await notices.tell(tx, task, f"{waking.named(row)} was {snapshot.pull.state}.", notify=False)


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
