"""Older databases are opened, and newer ones are refused."""

import pytest

from router.failures import Misconfigured, Refused
from router.store import copying
from router.store.opening import FORMAT, open_database, sqlite_path
from tests.agents.repos.test_repos import git
from tests.standins.github import GitHubStandIn
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_both_stores
from tests.support.scripts import echo
from tests.support.tables import contents, execute
from tests.upkeep.surroundings import CONFIG, make_remote

STALE = "while its format is unreleased, run `python -m scripts.make_fixture`; after that, add a migration"


@pytest.fixture(params=range(1, FORMAT + 1))
def each_format(request):
    return request.getfixturevalue(f"format_{request.param}")


async def test_the_fixture_has_every_kind_of_row(each_format):
    assert [table for table, rows in (await contents(each_format)).items() if not rows] == []


async def test_the_fixture_opens_with_the_schema_that_a_new_database_has(each_format, db):
    old = await open_database(each_format)
    try:
        schemas = [await each.all("SELECT name, sql FROM sqlite_master") for each in (old, db)]
    finally:
        await old.close()
    assert dict(map(tuple, schemas[0])) == dict(map(tuple, schemas[1])), STALE


@on_both_stores
async def test_the_unfinished_work_in_a_format_1_database_is_carried_on(format_1, store_url, crew, chat, model):
    await copying.copy(format_1, store_url)
    await crew.configure(teammates={"ada": {"role": "writer"}})
    crew.advance(await crew.db.value("SELECT max(at) FROM steps") + 120 - crew.db.now())
    model.on("pick a colour", lambda request: f"So {request.result} it is.")
    model.on("get cut off", "Finished after all.")
    await crew.start(runbooks={"greet": {"command": ["echo", "greetings"], "approval": True}})
    for text in ("DONE8", "Finished after all.", "DONE9"):
        await chat.wait_for(text)
    chat.mention(ANN, "!answer 2 green")  # A new stand-in would reuse the ids of the stored slash commands.
    chat.mention(ADMIN, "!approve 5")
    chat.dm(BEN, "which word? TOK10")
    for text in ("green", "DONE3", "greetings", "DONE10"):
        await chat.wait_for(text)
    await crew.quiet()
    assert "Grüße, 世界".encode() in [path.read_bytes() for path in crew.folder.glob("workspace/tasks/3-*/inputs/*/*")]
    assert "quince" in model.asked("TOK10")[0].text
    assert await crew.db.column("SELECT id FROM tasks WHERE state <> 'completed'") == [4]
    assert not chat.showing("Written.")


async def test_a_format_1_command_is_known_to_have_run_with_or_without_its_transcript(format_1):
    await execute(format_1, "UPDATE tasks SET kind = 'command' WHERE id IN (1, 2, 4)")
    await execute(format_1, "UPDATE tasks SET started_at = NULL, ended_at = NULL WHERE id = 1")
    db = await open_database(format_1)
    try:
        assert await db.column("SELECT id FROM tasks WHERE ran_at IS NOT NULL ORDER BY id") == [1, 4]
    finally:
        await db.close()


@on_both_stores
async def test_a_format_2_database_opens_whole(format_2, store_url):
    await copying.copy(format_2, store_url)
    await (await open_database(store_url)).close()
    assert await contents(store_url) == await contents(format_2)


@pytest.fixture
async def resumed(format_2, store_url, crew, model):
    """The format-2 database two minutes after it was caught, not yet started."""
    await copying.copy(format_2, store_url)
    await crew.configure(**CONFIG)
    crew.advance(await crew.db.value("SELECT max(at) FROM steps") + 120 - crew.db.now())
    model.on("get cut off", echo)
    model.on("think it over", "Thought over.")
    return crew


@on_both_stores
async def test_the_unfinished_work_in_a_format_2_database_is_carried_on(resumed, chat, model):
    model.on("pick a colour", lambda request: f"So {request.result} it is.")
    model.on("get the library", echo)
    model.on("look back", [Call("search", words="report"), Call("load_skill", name="release")], "Looked.")
    crew = await resumed.start()
    for text in ("DONE8", "may or may not have taken effect", "DONE9", "Thought over."):
        await chat.wait_for(text)
    chat.mention(ANN, "!answer 2 green")
    for command in ("!approve 5", "!approve 8", "!answer 10 Allow for this task"):
        chat.mention(ADMIN, command)
    chat.dm(BEN, "which word? TOK10")
    for text in ("So green", "DONE3", "greetings", "Saved version 2", "Allowed: packages.example.com", "DONE10"):
        await chat.wait_for(text)
    chat.mention(ANN, "look back")
    await chat.wait_for("Looked.")
    asked = model.asked("look back")[-1]
    assert "Written." in asked.results[0]["content"] and "Ship it." in asked.result and "Fridays" in asked.inputs[0]
    assert "quince" in model.asked("TOK10")[0].text and "docs.example.com" in model.asked("get the library")[-1].text
    assert "Grüße, 世界".encode() in [path.read_bytes() for path in crew.folder.glob("workspace/tasks/3-*/inputs/*/*")]
    await crew.quiet()
    assert await crew.db.column("SELECT id FROM tasks WHERE state <> 'completed' ORDER BY id") == [4, 12]
    assert not chat.showing("Written.")
    crew.advance(days=1)
    await chat.wait_for("Water the plants.")
    await chat.wait_for("DONE6")


@on_both_stores
async def test_a_format_2_database_pushes_its_saved_commit_and_follows_its_pull_request(
    resumed, chat, model, bubblewrap, tmp_path
):
    model.on("double it", echo)
    remote = make_remote(tmp_path)
    branch = await resumed.db.value("SELECT branch FROM pull_requests")
    async with GitHubStandIn({"rate.py": "LIMIT = 1\n"}) as forge:
        await forge.commit(branch, {"rate.py": "LIMIT = 2\n"})
        await forge.merge(await forge.open(branch))
        await resumed.start(repos={"api": forge.settings(), "tools": {"url": str(remote)}})
        await chat.wait_for("was merged.")
        chat.mention(ADMIN, "!approve 12")
        await chat.wait_for("Result: Pushed")
        await resumed.stop()
    assert git(remote, "show", "crewline/12-double-it:rate.py") == "LIMIT = 2"


@on_both_stores
async def test_a_database_from_a_newer_version_is_refused_untouched(format_1, store_url, tmp_path):
    await copying.copy(format_1, store_url)
    await execute(store_url, f"INSERT INTO crewline_format (version) VALUES ({FORMAT + 1})")

    async def state():
        return path.read_bytes() if (path := sqlite_path(store_url)) else await contents(store_url)

    before = await state()
    with pytest.raises(Misconfigured, match=f"has format {FORMAT + 1}.*Upgrade crewline"):
        await open_database(store_url)
    for source, target in ((store_url, f"sqlite:///{tmp_path}/copy.db"), (format_1, store_url)):
        with pytest.raises(Refused, match=f"has format {FORMAT + 1}"):
            await copying.copy(source, target)
    assert await state() == before
