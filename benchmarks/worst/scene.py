"""The service in a process of its own, so that the stand-ins' work is not counted as its stalls."""

import asyncio
import itertools
import json
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from aiohttp import ClientSession, ClientTimeout, CookieJar, web

from agents.board.task import Task, fetch
from benchmarks.process import NO_BUDGET, bare_environment
from benchmarks.worst.ticker import Stall
from tests.standins.base import ChatStandIn, StandIn, until
from tests.standins.github import GitHubStandIn
from tests.standins.model import Call, ModelStandIn, Request
from tests.support.crew import ADMIN, ANN, Setup, stand_in
from tests.support.ports import free_port

PLATFORMS = ("slack", "telegram", "discord", "whatsapp")
TOKEN = "a-made-up-dashboard-token"
PATIENCE_SECONDS = 300
MB = 1 << 20
AWKWARD = ("![", "_a_ ", "- a\n", "**a** ", "|a|b|\n|-|-|\n", "` `` ", "<", " ", "\n", "é\u0301")
"""Repeated, these are the slowest that were found for the Markdown parser, the tags and the patterns."""
PIECE_CHARACTERS = 20


def repeated(piece: str, length: int) -> str:
    return f"x\n{piece * ((length - 3) // len(piece))}x"


class StreamingModel(ModelStandIn):
    """It writes a few tokens to an event, as the API does, and all events come at once, as from some gateways."""

    def _events(self, request: Request, step: object) -> Iterator[Any]:
        for event in super()._events(request, step):
            delta = event.get("delta", {})
            if key := next((key for key in ("text", "partial_json") if key in delta), None):
                for at in range(0, len(delta[key]), PIECE_CHARACTERS):
                    yield event | {"delta": delta | {key: delta[key][at : at + PIECE_CHARACTERS]}}
            else:
                yield event


class Site(StandIn):
    """Answers every request with `body`."""

    body, content_type = b"", "text/plain"

    def mount(self, app: web.Application) -> None:
        async def page(_: web.Request) -> web.Response:
            return web.Response(body=self.body, content_type=self.content_type)

        app.router.add_route("*", "/page", page)

    def settings(self) -> dict[str, Any]:
        connection = {"url": self.url, "headers": {"Authorization": "Bearer a-made-up-connection-key"}}
        return {"connections": {"site": connection}}


class Scene(Setup):
    def __init__(self, folder: Path, url: str, model: ModelStandIn, chats: list[ChatStandIn], scale: float) -> None:
        super().__init__(folder, url, model, chats, clock=None)
        self.site, self.forge = Site(), GitHubStandIn({})
        self.web, self.hooks = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.http = ClientSession(
            cookie_jar=CookieJar(unsafe=True),
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=ClientTimeout(PATIENCE_SECONDS),
            raise_for_status=True,
        )
        self._scale, self._numbers = scale, itertools.count(1)
        self._record = folder / "stalls.jsonl"

    def size(self, full: int) -> int:
        return max(round(full * self._scale), min(full, 4))

    @asynccontextmanager
    async def running(self, where: bool) -> AsyncIterator[None]:
        await self.configure(
            budget=NO_BUDGET,
            team={"heartbeat_seconds": None},
            web={"token": TOKEN, "port": int(self.web.rpartition(":")[2])},
            webhook_listener={"port": int(self.hooks.rpartition(":")[2])},
            webhooks={kind: {"kind": kind, "secret": TOKEN, "chat": "slack:C0"} for kind in ("alertmanager", "json")},
            **self.site.settings(),
        )
        self._record.touch()
        command = (sys.executable, "-m", "benchmarks.worst.ticker", self.path, self._record, *["where"] * where)
        with (self.folder / "service.log").open("w") as log:
            process = await asyncio.create_subprocess_exec(
                *command, cwd=self.folder, env=bare_environment(self.folder), stdout=log, stderr=log
            )
        try:
            await self.listening()
            yield
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()
            await self.db.close()

    async def stalls(self) -> list[Stall]:
        """Those since the last call, once all that was to be sent has been."""

        async def is_all_sent() -> bool:
            return not await self.db.all("SELECT 1 FROM outbox WHERE state = 'pending' LIMIT 1")

        await self.wait(is_all_sent)
        await asyncio.sleep(0.3 * self._scale)  # For what follows an answer, such as indexing it.
        lines = self._record.read_text().splitlines()
        self._record.write_text("")
        return [Stall(*json.loads(line)) for line in lines]

    async def wait(self, condition: Callable[[], Any]) -> Any:
        return await until(condition, PATIENCE_SECONDS)

    def script(self, *steps: object, agent: str, answer: str = "Done.") -> tuple[str, Awaitable[Request]]:
        """The words that set off these steps, and the model's last request. A tool that fails has done no work."""
        words, last = f"Job {next(self._numbers)}.", asyncio.get_running_loop().create_future()

        def end(request: Request) -> str:
            if not last.done():
                last.set_result(request)
            return f"{answer}\n\nEnd of {words}"

        async def checked() -> Request:
            request: Request = await asyncio.wait_for(last, PATIENCE_SECONDS)
            if failed := [result for result in request.results if result.get("is_error")]:
                raise RuntimeError(f"a tool failed: {str(failed[0])[:500]}")
            return request

        self.model.on(words, *steps, end, agent=agent)
        return words, checked()

    async def lead(
        self, *steps: object, text: str = "", files: dict[str, bytes] | None = None, chat: Any = None, **script: str
    ) -> Request:
        """On Slack, each mention starts a conversation of its own."""
        chat, (words, last) = chat or self.chats[0], self.script(*steps, agent="lead", **script)
        (chat.mention if chat.name == "slack" else chat.dm)(ANN, f"{words} {text}".strip(), files=files)
        request = await last
        await self.wait(self._lead_is_idle)
        return request

    async def _lead_is_idle(self) -> bool:
        return not await self.db.all("SELECT 1 FROM conversations WHERE due_at IS NOT NULL LIMIT 1")

    async def teammate(self, *steps: Call, options: str = "", chat: Any = None, **script: str) -> Task:
        words, last = self.script(*steps, agent="teammate", **script)
        (chat or self.chats[0]).dm(ANN, f"!task {options} {words}")
        await last
        return await self.completed(await self.db.value("SELECT max(id) FROM tasks WHERE text = :text", text=words))

    async def completed(self, number: int) -> Task:
        async def ended() -> Task | None:
            return task if (task := await fetch(self.db, number)).finished else None

        if (task := await self.wait(ended)).state != "completed":
            raise RuntimeError(f"#{number} is {task.state}: {task.result[:500]}")
        return task

    async def command(self, text: str, until: str = "") -> None:
        """Send it as an admin, and wait for an answer that has the words `until`."""
        chat, before = self.chats[0], len(self.chats[0].shown)
        chat.dm(ADMIN, f"!{text}")
        await self.wait(lambda: any(s.chat == chat.dm_chat(ADMIN) and until in s.text for s in chat.shown[before:]))

    async def reload(self, **changes: object) -> None:
        await self.configure(**changes)
        await self.command("reload", until="Changed:")

    async def page(self, path: str) -> bytes:
        if not self.http.cookie_jar:
            (await self.http.post(f"{self.web}/login", data={"token": TOKEN}, allow_redirects=False)).release()
        async with self.http.get(self.web + path) as response:
            return await response.read()


@asynccontextmanager
async def scene_on(url: str, scale: float, where: bool) -> AsyncIterator[Scene]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crewline-bench-")))
        model, *chats = [await stack.enter_async_context(s) for s in (StreamingModel(), *map(stand_in, PLATFORMS))]
        model.keep_requests, model.window = False, 100_000_000
        scene = Scene(folder, url, model, chats, scale)
        for part in (scene.http, scene.site, scene.forge):
            await stack.enter_async_context(part)
        async with scene.running(where):
            yield scene
