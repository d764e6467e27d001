"""What every command of the command line shares: `--config`, opening the database, and printing."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

import typer
import uvloop

from agents.board import Principal
from bot.config import loading
from bot.config.schema import Config
from router.access import Role
from router.failures import StoreError
from router.markdown.dialects import PLAIN
from router.markdown.split import split
from router.messages.origin import operator_at
from router.store import Database
from router.store.opening import open_database
from router.store.signals import STORE_RETRY_SECONDS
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


def with_database(given: Path | None, work: Callable[[Session], Awaitable[T]], wait_for_database: bool = False) -> T:
    path = loading.find(given)
    config = loading.load(path)

    async def run() -> T:
        db = await (_open_when_reachable if wait_for_database else open_database)(config.store.url)
        try:
            return await work(Session(db, config, path))
        finally:
            await db.close()

    return uvloop.run(run())


async def _open_when_reachable(url: str) -> Database:
    """Logging is not set up yet, so this prints where `retry_on_store_error` would log."""
    last_notice = ""
    while True:
        try:
            return await open_database(url)
        except StoreError as error:
            if last_notice != (last_notice := redact(f"Waiting for the database: {error}")):
                print(last_notice, file=sys.stderr, flush=True)
            await asyncio.sleep(STORE_RETRY_SECONDS)


def show(markdown: str, *, error: bool = False) -> None:
    print(*split(markdown, PLAIN, 1 << 30), file=sys.stderr if error else sys.stdout, flush=True)
