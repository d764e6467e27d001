"""Pruning the folders of finished tasks."""

import asyncio
import os
import re
import secrets
from pathlib import Path

from agents.sandbox.process import MB, run_process
from agents.services import folder_name
from agents.upkeep.rules import in_use
from router.failures import log
from router.store import Database, Reader

BATCH = 50
REMOVAL_SECONDS = 3600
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
    if trash.exists():
        await _remove(trash)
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


async def _remove(trash: Path) -> None:
    """Commands leave read-only folders, and trees too deep for `shutil`. `chmod -R` and `rm` follow no links."""
    path = {"PATH": os.environ.get("PATH", os.defpath)}
    for command in (["chmod", "-R", "u+rwX", trash.name], ["rm", "-rf", trash.name]):
        outcome = await run_process(command, cwd=trash.parent, env=path, timeout=REMOVAL_SECONDS, max_output=MB)
    if not outcome.ok:
        log.warning("pruned folders could not be removed", why=outcome.describe()[:500])
