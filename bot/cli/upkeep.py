"""`crewline backup`, `restore` and `move`."""

import asyncio
from collections.abc import Coroutine
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.cli.shell import ConfigOption
from bot.config import loading
from bot.config.schema import secrets_in_url, store_url
from router.failures import Refused
from router.store import copying
from router.text import plural, redaction


def _store_url(config: Path | None) -> str:
    return loading.load(loading.find(config)).store.url


def _run_copy(copy: Coroutine[Any, Any, dict[str, int]]) -> str:
    counts = asyncio.run(copy)
    return f"{plural(counts['tasks'], 'task')}, {sum(counts.values()):,} rows in all, verified"


def backup(
    target: Annotated[str, typer.Argument(metavar="[FILE|FOLDER/]", hidden=True)] = ".",
    config: ConfigOption = None,
) -> None:
    """Copy the database to a private file, even while running."""
    path = Path(target)
    if target.endswith("/"):
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Refused(f"Cannot make the folder {path}: {error.strerror}.") from None
    if path.is_dir():
        path /= f"crewline-{datetime.now(UTC):%Y%m%d-%H%M%S}.db"
    print(f"Backed up to {path}: {_run_copy(copying.back_up(_store_url(config), path.absolute()))}.")


def restore(path: Annotated[Path, typer.Argument(metavar="FILE", hidden=True)], config: ConfigOption = None) -> None:
    """Fill a new, empty database from a backup."""
    print(f"Restored {_run_copy(copying.restore(path.absolute(), _store_url(config)))}.")
    print("Unfinished work goes on, and asks a person before it changes anything outside. New numbers skip ahead.")
    print("What was removed since the backup is back. Check /people, /hosts, /skills, /notes and /schedules.")


def move(url: Annotated[str, typer.Argument(metavar="URL", hidden=True)], config: ConfigOption = None) -> None:
    """Move the SQLite database to an empty PostgreSQL one."""
    try:
        target = store_url(url.strip(), Path.cwd())
    except ValueError as error:
        raise Refused(f"That is not a database's address: {error}.") from None
    redaction.protect(secrets_in_url(target))
    print(f"Moved {_run_copy(copying.move(_store_url(config), target))}.")
    print("Now set [store] url to the new address, and start crewline. The SQLite file is kept, as a backup.")
