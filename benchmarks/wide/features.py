"""Code search, skills, reloads and watched pull requests, each at a given size, through each way to reach them."""

import asyncio
import random
import statistics
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from unittest.mock import patch

from aiohttp import ClientSession, CookieJar

from agents.board.posting import TaskDraft
from agents.forges.limits import Allowance
from agents.repos import followed
from benchmarks.harness import post, soon, stopwatch
from benchmarks.wide.repository import commit
from benchmarks.wide.tools import Player
from tests.standins.github import GitHubStandIn
from tests.support.crew import ADMIN, ANN, Crew
from tests.support.ports import free_port

Figures = dict[str, float]
TOKEN, SAMPLES = "a-made-up-dashboard-token", 3


async def _median(work: Callable[[], Awaitable[object]]) -> float:
    return statistics.median([await stopwatch(work()) for _ in range(SAMPLES)])


@asynccontextmanager
async def _lead(crew: Crew) -> AsyncIterator[Player]:
    """The lead, in the middle of a turn."""
    lead = Player(crew, defaultdict(list), lambda _: True)
    crew.model.everything = lead.asked
    crew.chats[0].mention(ANN, "Hello")
    await lead.turn()
    yield lead
    lead.say()
    crew.model.everything = None


async def _until_shown(crew: Crew, text: str, answer: str) -> None:
    chat, before = crew.chats[0], len(crew.chats[0].shown)

    async def is_shown() -> bool:
        return any(answer in shown.text for shown in chat.shown[before:])

    chat.mention(ADMIN, text)
    await soon(is_shown)


async def _reload(crew: Crew, **changes: object) -> float:
    await crew.configure(**changes)
    return await stopwatch(_until_shown(crew, "!reload", "Changed:"))


async def code(crew: Crew, count: int) -> Figures:
    """Files of 4 kB, 100 to a folder."""
    chance = random.Random(count)
    files = {
        f"src/{n // 100}/{n}.py": "".join(
            f"value_{n}_{line} = {chance.getrandbits(56)}\n" for line in range(125)
        ).encode()
        for n in range(count)
    }
    await crew.start(repos={"app": {"url": await asyncio.to_thread(commit, crew.folder / "app", files)}})
    async with _lead(crew) as lead:
        search, read = (partial(lead.call, tool, repo="app") for tool in ("search_code", "read_code"))
        return {
            "the first search, with the fetch": await stopwatch(search(pattern="value_1_1 ")),
            "`search_code`, one match": await _median(partial(search, pattern="value_1_1 ")),
            "`search_code`, a pattern in any case": await _median(partial(search, pattern=r"\d{4}x", ignore_case=True)),
            "`search_code`, every line matches": await _median(partial(search, pattern="value")),
            "`search_code` in one folder": await _median(partial(search, pattern="value_1_1 ", path="src/0")),
            "`read_code`": await _median(partial(read, path="src/0/1.py")),
        }


async def skills(crew: Crew, count: int) -> Figures:
    """Skills of 5 kB in the operator's folder."""
    for number in range(count):
        (path := crew.folder / f"skills/s{number}/SKILL.md").parent.mkdir(parents=True)
        about = f"When to use skill {number} in {crew.folder.name}. " * 5  # New text, which no cache has.
        path.write_text(f"---\nname: s{number}\ndescription: {about}\n---\n" + "Do this, and then that.\n" * 200)
    await crew.start(web={"token": TOKEN, "port": (port := free_port())})
    await _until_shown(crew, "TOK1", "DONE1")
    figures = {"the reload that adds them": await _reload(crew, team={"skills": [str(crew.folder / "skills")]})}
    figures["looking for changes, every 10 s"] = await _median(crew.service.services.skills.refresh)
    figures["a reply"] = await _median(partial(_until_shown, crew, "TOK2", "DONE2"))
    figures["`/skills`"] = await _median(partial(_until_shown, crew, "!skills", "s0"))
    async with _lead(crew) as lead:
        figures["`load_skill`"] = await _median(partial(lead.call, "load_skill", name="s0"))
    async with ClientSession(
        f"http://127.0.0.1:{port}", cookie_jar=CookieJar(unsafe=True), raise_for_status=True
    ) as web:

        async def page() -> None:
            await (await web.get("/skills", allow_redirects=False)).read()

        (await web.post("/login", data={"token": TOKEN})).release()
        return figures | {"the Skills page": await _median(page)}


async def reload(crew: Crew, count: int) -> Figures:
    """So many teammates, runbooks and repositories each, and ten times as many people."""
    await crew.start()
    await _until_shown(crew, "TOK1", "DONE1")
    names = [f"name{number}" for number in range(count)]
    adding = await _reload(
        crew,
        teammates={name: {"role": "ops", "prompt": "Be careful. " * 50} for name in names},
        runbooks={name: {"description": "Check it.", "command": ["true"]} for name in names},
        repos={name: {"url": str(crew.folder / name)} for name in names},
        slack={"allow": [*crew.tables["slack"]["allow"], *(f"U9{number:07}" for number in range(count * 10))]},
    )
    return {
        "the reload that adds them": adding,
        "a reload that changes one": await _reload(crew, teammates={names[0]: {"role": "tester"}}),
        "a reply": await _median(partial(_until_shown, crew, "TOK2", "DONE2")),
    }


async def watched(crew: Crew, count: int) -> Figures:
    """The polls are not spread out as in use, which `benchmarks.watching` measures. The stand-in's time is included."""
    async with GitHubStandIn({}) as github:
        github.limit = 10**9
        await crew.start(repos={"api": github.settings(poll_seconds=3600)})
        await _until_shown(crew, "TOK1", "DONE1")
        task = await post(crew.db, TaskDraft("Open them."))
        await crew.task(task.id, "completed")
        for number in range(count):
            await github.commit(f"work-{number}", {"app.py": str(number)})
            await github.open(f"work-{number}")
        pulls = await crew.service.services.repos["api"].require_forge().pull_requests("open", count)

        async def are_polled() -> bool:
            return not await crew.db.all("SELECT 1 FROM pull_requests WHERE poll_at <= :now LIMIT 1")

        with patch.object(Allowance, "poll_wait", lambda _: 0):
            async with crew.db.transaction() as tx:
                for pull in pulls:
                    await followed.follow(tx, task.id, task.id, "api", pull, ())
            figures = {"a poll of each": await stopwatch(soon(are_polled))}
        if trouble := await crew.db.value("SELECT max(note) FROM pull_requests"):
            raise RuntimeError(f"a pull request is followed, {trouble}")
        figures["a reply"] = await _median(partial(_until_shown, crew, "TOK2", "DONE2"))
        await crew.stop()
        return figures
