"""What every command of the command line shares: `--config`, opening the database, and printing."""

import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from agents.board.views import Viewer
    from bot.config.schema import Config
    from router.store.database import Database

T = TypeVar("T")
ConfigOption = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="The config file.", show_default=False)
]


@dataclass(frozen=True)
class Session:
    db: "Database"
    config: "Config"
    path: Path | None

    @property
    def operator(self) -> "Viewer":
        from agents.board.views import Viewer
        from router.access import Role
        from router.origin import operator_at

        return Viewer(operator_at("cli"), Role.admin)


def with_database(given: Path | None, work: Callable[[Session], Awaitable[T]]) -> T:
    import uvloop

    from bot.config import loading
    from router.store.opening import open_database

    path = loading.find(given)
    config = loading.load(path)

    async def opened() -> T:
        db = await open_database(config.store.url)
        try:
            return await work(Session(db, config, path))
        finally:
            await db.close()

    return uvloop.run(opened())


def show(markdown: str, *, error: bool = False) -> None:
    from router.markdown.dialects import PLAIN
    from router.markdown.split import split

    print(*split(markdown, PLAIN, 1 << 30), file=sys.stderr if error else sys.stdout, flush=True)
