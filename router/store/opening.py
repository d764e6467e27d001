"""Opening a database by its URL, and bringing it to the current format."""

import re
from collections.abc import Mapping
from pathlib import Path

from router.failures import Misconfigured
from router.store import key_values, restoring
from router.store.database import Database
from router.store.driver import Driver
from router.store.reader import Reader
from router.store.sqlite import Sqlite

FOLDER = Path(__file__).parent / "migrations"
MIGRATIONS = sorted(FOLDER.glob("*.sql"))
"""A format has one file for each subject, whose name starts with its number."""
FORMAT = int(MIGRATIONS[-1].name[:3])
SQLITE = "sqlite:///"
MOVED = "moved"
"""The key that marks a database whose data has been moved to another."""


def sqlite_path(url: str) -> Path | None:
    return Path(url.removeprefix(SQLITE)).expanduser() if url.startswith(SQLITE) else None


def statements_of(version: int, words: Mapping[str, str]) -> list[str]:
    """The statements that lead to a format, with each `{word}` replaced for one database's dialect."""
    script = "".join(path.read_text(encoding="utf-8") for path in MIGRATIONS if int(path.name[:3]) == version)
    script = re.sub(r" *--.*", "", script)
    return [statement.format_map(words) for statement in script.split(";") if statement.strip()]


def search_statements_of(version: int, url: str) -> list[str]:
    """The statements that build a format's full-text index, which is the one thing that the stores do differently."""
    paths = (FOLDER / ("sqlite" if sqlite_path(url) else "postgres")).glob(f"{version:03}_*.sql")
    script = "\n\n".join(path.read_text(encoding="utf-8") for path in sorted(paths))
    return [statement for statement in re.sub(r" *--.*", "", script).split("\n\n") if statement.strip()]


def no_database(url: str) -> Misconfigured:
    path = sqlite_path(url)
    return Misconfigured(
        f"There is no crewline database at {path or 'that PostgreSQL address'}, so nothing was done. "
        "If the service uses another, give this command the same --config and CREWLINE_STORE_URL. "
        "If it has never run, start `crewline run` or `crewline chat` first."
    )


def check_file_exists(url: str) -> None:
    if path := sqlite_path(url):
        try:
            path.stat()
        except FileNotFoundError:
            raise no_database(url) from None
        except OSError as error:  # Such as another user's folder, where the database may well be.
            raise Misconfigured(f"[store] url: cannot open {path}: {error.strerror}.") from None


async def open_database(url: str, *, create: bool = True) -> Database:
    if not create:
        check_file_exists(url)
    database = Database(await _connect(url))
    try:
        version = await _format(database, database.driver)
        if not (version or create):
            raise no_database(url)
        if version < FORMAT:
            await _migrate(database, url)
        if await key_values.get(database, MOVED):  # Otherwise a stale config would split the work over two databases.
            raise Misconfigured("[store] url: this database was moved to PostgreSQL. Set the url to the new one.")
        if await key_values.get(database, restoring.COPIED_AT):
            await restoring.finish_restore(database)
    except BaseException:
        await database.close()
        raise
    return database


async def _connect(url: str) -> Driver:
    if path := sqlite_path(url):
        return await Sqlite.connect(path)
    from router.store.postgres import Postgres  # asyncpg is slow to import, and SQLite does not need it.

    return await Postgres.connect(url)


async def _format(reader: Reader, driver: Driver) -> int:
    tables = await reader.column(driver.tables_query)
    if not tables:
        return 0
    if "crewline_format" not in tables:
        raise Misconfigured("[store] url: that database holds another program's tables. Give crewline an empty one.")
    version: int = await reader.value("SELECT max(version) FROM crewline_format")
    if version > FORMAT:
        raise Misconfigured(
            f"[store] url: the database has format {version}, and this crewline reads up to {FORMAT}. "
            "Upgrade crewline, or restore an older backup. Nothing was changed."
        )
    return version


async def _migrate(database: Database, url: str) -> None:
    driver = database.driver
    async with database.transaction() as tx:
        current = await _format(tx, driver)  # Another node may have migrated it meanwhile.
        for version in range(current + 1, FORMAT + 1):
            await tx.writer.control(*statements_of(version, driver.words), *search_statements_of(version, url))
            await tx.insert("crewline_format", version=version)
