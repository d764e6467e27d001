"""Pruning the folders of finished tasks, and prepared checkouts that no task has used for as long."""

import asyncio
import os
import re
import secrets
from pathlib import Path

from agents.repos import host
from agents.repos.repo import PREPARED
from agents.services import folder_name
from agents.upkeep.rules import in_use
from router.failures import log
from router.store import Database, Reader

BATCH = 50
OLD = f"SELECT id, created_at FROM tasks WHERE id IN :ids AND NOT {in_use('tasks.id', ':since')}"


async def prune(db: Database, workspace: Path, since: float) -> int:
    """A folder that belongs to no task of this database is left alone."""
    tasks, trash = workspace / "tasks", workspace / "trash"
    names = await asyncio.to_thread(lambda: sorted(os.listdir(tasks)) if tasks.is_dir() else [])
    pruned = 0
    for start in range(0, len(names), BATCH):
        if old := await _old(db.slow, names[start : start + BATCH], since):
            trash.mkdir(0o700, exist_ok=True)
            # The transaction keeps tasks from being revived, so a follow-up finds its folder whole or not at all.
            async with db.transaction() as tx:
                pruned += sum(_discard(tasks / name, trash) for name in await _old(tx, old, since))
    await _discard_unused(workspace / PREPARED, trash, since)
    if trash.exists() and not (outcome := await host.remove(trash.absolute())).ok:
        log.warning("pruned folders could not be removed", why=outcome.describe()[:500])
    return pruned


async def _old(db: Reader, names: list[str], since: float) -> list[str]:
    ids = [int(found[1]) for name in names if (found := re.match(r"([0-9]{1,15})-", name))]
    return [
        name
        for row in await db.all(OLD, ids=ids, since=since)
        if (name := folder_name(row["id"], row["created_at"])) in names
    ]


def _discard(folder: Path, trash: Path) -> bool:
    try:
        folder.chmod(0o700)
        folder.rename(trash / secrets.token_hex(8))
    except OSError as error:
        log.warning("a task's folder cannot be pruned", error=str(error))
        return False
    return True


async def _discard_unused(prepared: Path, trash: Path, since: float) -> None:
    """Giving a task a copy changes the folder's date. One that is in use is locked, and new again afterwards."""
    for root in prepared.glob("*"):
        if root.stat().st_mtime < since:
            async with host.locked(root):
                trash.mkdir(0o700, exist_ok=True)
                for folder in list(root.iterdir()) if root.stat().st_mtime < since else ():
                    _discard(folder, trash)
