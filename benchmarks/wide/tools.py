"""Every tool in the running service: from the model's call until its next turn, or the end of the run."""

import asyncio
import re
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from agents.board import Task
from agents.board.kinds import AgentSpec
from agents.board.posting import TaskDraft
from agents.tools.catalog import BUILT_IN
from benchmarks.harness import Timings, crew_on, post, soon
from benchmarks.wide.repository import commit
from tests.standins.base import StandIn
from tests.standins.model import Call, Request
from tests.support.crew import ADMIN, ROOT, Crew

TITLE = "Tool"
SET_UP = ("mcp_sums_add", "runbook_health")
NOT_TIMED = ("list_pull_requests", "read_pull_request", "open_pull_request", "review_pull_request")
"""These need a forge, whose own time would be most of theirs."""
TIMED = [*dict.fromkeys(tool.name for tool in BUILT_IN if tool.name not in NOT_TIMED), *SET_UP]
CODE = {"app.py": b"def main():\n    pass\n"}
WORKING = "SELECT id FROM tasks WHERE lease_until IS NOT NULL AND owner = 'ada'"


class Site(StandIn):
    def mount(self, app: web.Application) -> None:
        async def page(_: web.Request) -> web.Response:
            return web.Response(text="<p>Release notes.</p>" * 500, content_type="text/html")

        app.router.add_get("/page", page)

    def settings(self) -> dict[str, Any]:
        return {
            "sandbox": {"allow_hosts": [self.url.removeprefix("http://")]},
            "connections": {"site": {"url": self.url}},
        }


class Player:
    """Plays the model by hand for one agent. Any other is told OK."""

    def __init__(self, crew: Crew, times: dict[str, list[float]], is_mine: Callable[[Request], bool]) -> None:
        self._crew, self._times, self.is_mine = crew, times, is_mine
        self._turns: asyncio.Queue[tuple[Request, asyncio.Future[object]]] = asyncio.Queue()

    def asked(self, request: Request) -> Awaitable[object]:
        self._turns.put_nowait((request, reply := asyncio.get_running_loop().create_future()))
        return reply

    async def turn(self) -> Request:
        request, self._reply = await asyncio.wait_for(self._turns.get(), 60)
        return request

    def say(self, text: str = "Done.") -> None:
        self._reply.set_result(text)

    async def call(self, tool: str, /, **arguments: object) -> str:
        started = self._send(tool, arguments)
        request = await self.turn()
        self._note(tool, started)
        if request.results[-1].get("is_error"):
            raise RuntimeError(f"{tool} failed, so its work was not timed: {request.result}")
        result: str = request.result
        return result

    async def last_call(self, tool: str, /, changes: str = WORKING, **arguments: object) -> None:
        """For a tool that ends the run. It is done when the query `changes` gives another value."""
        held = await self._crew.db.value(changes)

        async def release() -> bool:
            return bool(await self._crew.db.value(changes) != held)

        started = self._send(tool, arguments)
        await soon(release, 30)
        self._note(tool, started)

    def _send(self, tool: str, arguments: dict[str, object]) -> float:
        self._reply.set_result(Call(tool, **arguments))
        return time.perf_counter()

    def _note(self, tool: str, started: float) -> None:
        self._times[tool].append((time.perf_counter() - started) * 1000)


class Scene:
    def __init__(self, crew: Crew, site: str) -> None:
        self.crew, self.site = crew, site
        self.times: dict[str, list[float]] = defaultdict(list)
        self.lead = Player(crew, self.times, lambda request: request.agent == "lead")
        self.ada = Player(crew, self.times, lambda request: "Timed work" in request.text)
        crew.model.everything = lambda request: next(
            (player.asked(request) for player in (self.lead, self.ada) if player.is_mine(request)), "OK"
        )

    async def give_ada_a_task(self, repo: str = "") -> Task:
        task = await post(self.crew.db, TaskDraft("Timed work", route="@ada", spec=AgentSpec(repo=repo)))
        await self.ada.turn()
        return task

    async def write_to_the_lead(self) -> None:
        self.crew.chats[0].mention(ADMIN, "Hello", room=1, files={"app.log": b"All is well.\n" * 5000})
        await self.lead.turn()

    async def hand_over(self, tool: str, /, **arguments: object) -> int:
        """For a tool that ends the lead's turn. Returns the task's number, with the lead in its next turn."""
        newest = "SELECT max(id) FROM tasks WHERE parent_id IS NULL"
        await self.lead.last_call(tool, changes=newest, **arguments)
        number: int = await self.crew.db.value(newest)
        await self.write_to_the_lead()
        return number

    async def cancel(self, task: Task) -> None:
        await self.crew.operator(f"/cancel {task.id}")

    async def work_in_a_folder(self) -> None:
        ada, task = self.ada, await self.give_ada_a_task(repo="app")
        await ada.call("write_file", path="notes.txt", content="one\n" * 100 + "two\n")
        await ada.call("edit_file", path="notes.txt", old_text="two", new_text="three")
        await ada.call("read_file", path="notes.txt")
        await ada.call("attach_file", path="notes.txt")
        if not await self.crew.service.services.sandbox.problem():
            await ada.call("bash", command="wc -l notes.txt")
        await ada.call("read_inbox")
        await ada.call("list_tasks")
        await ada.call("show_task", number=task.id)
        await ada.call("list_teammates")
        await ada.call("mcp_sums_add", a=1, b=2)
        await ada.call("runbook_health")
        await ada.call("post_update", text="Half way.")
        await ada.call("search_code", repo="app", pattern="def ")
        await ada.call("read_code", repo="app", path="app.py")
        await ada.call("checkout", repo="docs")
        await ada.call("search", words="timed work")
        await ada.call("load_skill", name="release")
        await ada.call("fetch_url", url=f"{self.site}/page")
        await ada.call("call_api", connection="site", method="GET", path="/page")
        await ada.last_call("push_branch", repo="app")
        await self.cancel(task)

    async def let_tasks_go(self) -> None:
        for tool, arguments in (
            ("give_back", {"reason": "I cannot."}),
            ("ask_person", {"question": "Where?"}),
            ("request_host", {"hosts": ["example.com"], "reason": "To read the docs."}),
        ):
            task = await self.give_ada_a_task()
            await self.ada.last_call(tool, **arguments)
            await self.cancel(task)

    async def review_a_plan(self) -> None:
        task = await self.give_ada_a_task()
        await self.ada.last_call("plan_approval", plan="First look, then act.")
        await self.lead.turn()
        await self.lead.call("plan_approval", request_id=f"{task.id}.1", approve=True)
        self.lead.say()
        await self.ada.turn()
        await self.write_to_the_lead()
        number = _number(await self.lead.call("shutdown_request", teammate="ada"))
        self.lead.say()
        await self.ada.call("shutdown_response", request_id=str(number), approve=False)
        self.ada.say()
        await self.crew.task(task.id, "completed")

    async def lead_the_team(self, number: int) -> None:
        lead, ada = self.lead, self.ada
        await self.write_to_the_lead()
        await lead.call("save_note", text=f"Staging {number} is in eu-west.")
        await lead.call("schedule_task", when="every weekday 9am", text="Summarise the alerts.")
        schedule = await self.crew.db.value("SELECT max(id) FROM schedules")
        await lead.call("change_schedule", number=schedule, when="every weekday 8am")
        await lead.call("list_schedules")
        await lead.call("remind", when="in 3 days", text="Renew it.")
        await lead.call("notify_people", people=["me"], text="Look.")
        await lead.call("read_chat")
        sent = "SELECT max(id) FROM files"
        await lead.last_call("send_file", changes=sent, name="plan.md", content="Ship it.\n", message="Here it is.")
        await self.write_to_the_lead()
        file = await self.crew.db.value("SELECT max(id) FROM files WHERE name = 'app.log'")
        await lead.call("read_attachment", file=file, offset=15_000)
        await lead.call("send_message", to="ada", content="Timed work: rest.")
        await ada.turn()
        await ada.last_call("idle")
        await lead.call("send_message", to="ada", content="Timed work: take a task.")
        await ada.turn()
        posted = await self.hand_over("post_task", text="Check the deploy.", to="ada")
        steps = [{"key": key, "text": f"Do {key}.", "to": "ada", "after": ["a"] * (key != "a")} for key in "abcd"]
        plan = await self.hand_over("post_plan", title="Release", tasks=steps)
        await lead.call("cancel_task", number=plan)
        await ada.last_call("claim_task", number=posted)
        await lead.call("spawn_teammate", name=f"helper{number}", role="tester")
        await lead.call("broadcast", content="The deploy is frozen.")
        await self.hand_over("save_skill", name=f"deploy-{number}", description="How to deploy.", body="Carefully.")
        lead.say()
        await self.crew.quiet()
        await self.crew.operator(f"/team stop helper{number}")


def _number(result: str) -> int:
    return int(re.findall(r"\d+", result)[0])


async def measure(url: str, runs: int) -> Timings:
    server = {"command": sys.executable, "args": [str(ROOT / "tests/standins/mcp_server.py")], "no_approval": ["*"]}
    ada = {"role": "ops", "tools": ["default", *SET_UP]}
    async with crew_on(url, teammates={"ada": ada}, mcp={"sums": server}) as crew, Site() as site:
        (skill := crew.folder / "skills/release/SKILL.md").parent.mkdir(parents=True)
        skill.write_text("---\nname: release\ndescription: How to release.\n---\nTag it.\n")
        await crew.start(
            repos={name: {"url": commit(crew.folder / name, CODE)} for name in ("app", "docs")},
            team={"skills": [str(crew.folder / "skills")]},
            **site.settings(),
        )
        scene = Scene(crew, site.url)
        for number in range(runs):
            await scene.work_in_a_folder()
            await scene.let_tasks_go()
            await scene.review_a_plan()
            await scene.lead_the_team(number)
    return {f"`{name}`": [statistics.median(scene.times[name]) if scene.times[name] else None] for name in TIMED}
