"""Fixtures for the whole suite.

`store` and `platform` default to SQLite and Slack. `@on_both_stores` and `@on_every_platform` widen them.
"""

import asyncio
import gc
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import anthropic  # noqa: F401  Once, here, rather than in a thread during some test's wait.
import pytest
from hypothesis import HealthCheck, settings

from router.store.opening import open_database
from tests.chaos.nodes import Cluster
from tests.standins.model import ModelStandIn
from tests.support import postgres
from tests.support.clock import Clock
from tests.support.crew import Crew, CrewProcess, stand_in
from tests.support.marks import need
from tests.support.migrated import MigratedDatabases

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = ["tests.support.job_fixtures", "tests.support.gitea"]


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks all the modules and tests, which takes a third of a second.


@pytest.fixture(scope="session")
def postgres_server():
    need(postgres.programs(), "PostgreSQL")
    with postgres.PostgresServer() as server:
        yield server


@pytest.fixture
def store():
    return "sqlite"


@pytest.fixture
def platform():
    return "slack"


@pytest.fixture
def clock(monkeypatch):
    return Clock().install(monkeypatch.setattr)


@pytest.fixture
def server(request, store):
    return request.getfixturevalue("postgres_server") if store == "postgres" else None


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    return MigratedDatabases(tmp_path_factory.mktemp("migrated"))


@pytest.fixture
def has_tables(request):
    """Whether `store_url` is migrated already. It is for the fixtures that would otherwise have to do that."""
    return bool({"db", "crew", "real", "cluster", "nodes"} & set(request.fixturenames))


@pytest.fixture
async def store_url(server, migrated, has_tables, tmp_path, clock):
    if server is None:
        if has_tables:
            await migrated.copy_to_file(tmp_path / "crewline.db")
        yield f"sqlite:///{tmp_path / 'crewline.db'}"
    else:
        yield (url := await (migrated.copy_on(server) if has_tables else server.new_database()))
        await server.drop_database(url)


@pytest.fixture
async def db(store_url):
    database = await open_database(store_url)
    yield database
    await database.close()


@pytest.fixture
async def model():
    async with ModelStandIn() as server:
        yield server
    assert server.violations == []


@pytest.fixture
async def chat(platform):
    async with stand_in(platform) as server:
        yield server
    assert server.violations == []


@pytest.fixture
async def crew(tmp_path, store_url, model, chat, clock):
    """Not yet started: `await crew.start(**config)`."""
    yield (made := Crew(tmp_path, store_url, model, [chat], clock))
    await made.close()


@pytest.fixture
async def real(tmp_path, store_url, model, chat, clock):
    """The same, as a process that can be killed."""
    yield (made := CrewProcess(tmp_path, store_url, model, [chat], clock))
    await made.close()


@pytest.fixture
def bubblewrap():
    need(shutil.which("bwrap"), "bubblewrap")


@pytest.fixture
async def cluster(tmp_path, store_url, model, chat, clock):
    """Real nodes with leases of a few seconds: `await cluster.configure(...)`, then `cluster.add(...)` for each."""
    yield (made := Cluster(tmp_path, store_url, model, [chat], clock, lease_scale=0.3))
    await made.close()


@pytest.fixture
def gate(model):
    """The model answers `slow work` with `Finished.` once this is set."""
    opened = asyncio.Event()

    async def answer(_):
        await opened.wait()
        return "Finished."

    model.on("slow work", answer)
    return opened


def caught_in_mid_work(version, folder):
    """The address of a database of that format, with every kind of row."""
    with closing(sqlite3.connect(path := folder / f"format-{version}.db")) as connection:
        connection.executescript((Path(__file__).parent / f"upkeep/format-{version}.sql").read_text(encoding="utf-8"))
    return f"sqlite:///{path}"


@pytest.fixture
def format_1(tmp_path):
    return caught_in_mid_work(1, tmp_path)


@pytest.fixture
def format_2(tmp_path):
    return caught_in_mid_work(2, tmp_path)


@pytest.fixture(autouse=True)
def patient_with_names(monkeypatch):
    """On a busy machine a lookup can take longer than a message waits for it."""
    monkeypatch.setattr("bot.platforms.slack.names.WAIT_SECONDS", 30)
