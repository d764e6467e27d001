"""What every command of the command line shares: `--config`, opening the database, and printing."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

import typer
import uvloop

from agents.board.permissions import Principal
from bot.config import loading
from bot.config.schema import Config
from router.access.access import Role
from router.failures.errors import StoreError
from router.markdown.dialects import PLAIN
from router.markdown.split import split
from router.messages.origin import operator_at
from router.store.database import Database
from router.store.opening import open_database
from router.text.redaction import redact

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


def with_database(given: Path | None, work: Callable[[Session], Awaitable[T]], *, patient: bool = False) -> T:
    """A `patient` command waits for a database that is away, rather than failing."""

    path = loading.find(given)
    config = loading.load(path)

    async def opened() -> T:
        db = await (_once_it_is_back if patient else open_database)(config.store.url)
        try:
            return await work(Session(db, config, path))
        finally:
            await db.close()

    return uvloop.run(opened())


async def _once_it_is_back(url: str) -> Database:

    said = ""
    while True:
        try:
            return await open_database(url)
        except StoreError as error:
            if said != (said := redact(f"Waiting for the database: {error}")):
                print(said, file=sys.stderr, flush=True)
            await asyncio.sleep(0.5)


def show(markdown: str, *, error: bool = False) -> None:
    print(*split(markdown, PLAIN, 1 << 30), file=sys.stderr if error else sys.stdout, flush=True)
