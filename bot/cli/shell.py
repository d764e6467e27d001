"""What every command of the command line shares: `--config`, opening the database, and printing."""

import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer
import uvloop

from agents.board import Principal
from bot.config import loading
from bot.config.schema import Config
from router.access import Role
from router.markdown.dialects import PLAIN
from router.markdown.split import split
from router.messages.origin import operator_at
from router.store import Database
from router.store.opening import open_database
from router.store.signals import retry_on_store_error
from router.text import redact

T = TypeVar("T")
ConfigOption = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="The config file.", show_default=False)
]


@dataclass(frozen=True)
class Session:
    db: Database
    config: Config
    path: Path | None

    @property
    def operator(self) -> Principal:
        return Principal(operator_at("cli"), Role.admin)


def with_database(
    given: Path | None,
    work: Callable[[Session], Awaitable[T]],
    *,
    create: bool = False,
    wait_for_database: bool = False,
) -> T:
    """Only the service may `create` one. Any other command would report success on a database that no one reads."""
    path = loading.find(given)
    config = loading.load(path)

    async def run() -> T:
        connect = partial(open_database, config.store.url, create=create)
        db = await (retry_on_store_error(connect, _warn) if wait_for_database else connect())
        try:
            return await work(Session(db, config, path))
        finally:
            await db.close()

    return uvloop.run(run())


def _warn(event: str, error: str) -> None:
    """Logging is not set up yet."""
    print(redact(f"{event.capitalize()}: {error}"), file=sys.stderr, flush=True)


def show(markdown: str, *, error: bool = False) -> None:
    print(*split(markdown, PLAIN, 1 << 30), file=sys.stderr if error else sys.stdout, flush=True)
