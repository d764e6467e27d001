"""crewline among its stand-ins. `Crew` runs the service in the test's process, and `CrewProcess` in its own."""

import asyncio
import copy
import importlib
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from agents.board import Principal
from agents.board import task as tasks
from bot.commands.call import Call
from bot.commands.running import run_directly
from bot.commands.table import lookup
from bot.config import loading
from bot.platforms.adapters import TITLES
from bot.service import Service
from router.access import Role
from router.messages.origin import operator_at
from router.store.opening import open_database
from tests.standins.base import until
from tests.support.processes import Forked

ROOT = Path(__file__).parents[2]
ADMIN, ANN, BEN, VIEWER, STRANGER = 0, 1, 2, 3, 4
"""The people of every test: ANN and BEN are members."""


def stand_in(platform):
    return getattr(importlib.import_module(f"tests.standins.{platform}"), f"{TITLES[platform]}StandIn")()


def merged(base, changes):
    """A value of None removes its key."""
    for key, value in changes.items():
        if value is None:
            base.pop(key, None)
        else:
            base[key] = merged(base.get(key) or {}, value) if isinstance(value, dict) else value
    return base


def as_toml(tables):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {value(inner)}" for key, inner in item.items()) + "}"
        return f"[{', '.join(map(value, item))}]" if isinstance(item, list) else json.dumps(item, ensure_ascii=False)

    sections = (
        f"[{name}]\n" + "".join(f"{json.dumps(key)} = {value(item)}\n" for key, item in table.items())
        for name, table in tables.items()
    )
    return "\n".join(sections)


class Setup:
    """A config for the stand-ins, and a connection of the test's own to the database."""

    def __init__(self, folder, store_url, model, chats, clock):
        self.folder, self.model, self.chats, self.clock = folder, model, list(chats), clock
        self.path = folder / "crewline.toml"
        self.tables = {
            "store": {"url": store_url},
            "model": model.settings(),
            "team": {"workspace": str(folder / "workspace"), "heartbeat_seconds": 0.1, "messages_per_minute": 100_000},
            "node": {"drain_seconds": 0},
        }
        for chat in self.chats:
            self.add_chat(chat)
        self.db = self.config = None

    def add_chat(self, chat):
        people = {
            "admins": [chat.user(ADMIN)],
            "allow": [chat.user(ANN), chat.user(BEN)],
            "viewers": [chat.user(VIEWER)],
        }
        self.tables[chat.name] = chat.settings() | people | {"sends_per_second": 100_000}
        self.chats += [chat] * (chat not in self.chats)

    async def configure(self, **changes):
        merged(self.tables, copy.deepcopy(changes))
        self.path.write_text(as_toml(self.tables), encoding="utf-8")
        self.config = loading.load(self.path, {})
        self.db = self.db or await open_database(self.config.store.url)

    def advance(self, seconds=0, *, hours=0, days=0):
        self.clock.advance(seconds, hours=hours, days=days)
        for chat in self.chats:
            chat.clock_offset = self.clock.offset

    async def listening(self):
        await until(lambda: all(chat.listening() for chat in self.chats if chat.name in self.tables), 60)

    async def disconnected(self):
        for chat in self.chats:
            if chat.name == "whatsapp":  # It keeps no connection that could tell it.
                chat.drop_connections()
        await until(lambda: not any(chat.listening() for chat in self.chats))

    async def operator(self, command):
        """Run `/name arguments` as the command line does, and return its Answer."""
        name, _, text = command.removeprefix("/").partition(" ")
        principal = Principal(operator_at("cli"), Role.admin)
        return await run_directly(
            self.db, lookup(name), Call(self.db, self.config, self.config.access(), principal, text)
        )

    async def task(self, number, state=None):
        """The task, once it exists and is in that state."""

        async def found():
            self._seen = task = await tasks.get(self.db, number)
            return task if task and state in (None, task.state) else None

        try:
            return await until(found)
        except AssertionError:
            raise AssertionError(f"#{number} is not {state}: {self._seen}") from None

    async def quiet(self):
        """Wait until the bot has taken every event, and nothing is running, claimable, unread or unsent."""
        busy = """
            SELECT 1 FROM tasks WHERE lease_until IS NOT NULL OR (state = 'pending' AND blockers = 0)
            UNION ALL SELECT 1 FROM conversations WHERE due_at IS NOT NULL
            UNION ALL SELECT 1 FROM inbox WHERE state = 'unread' AND mailbox IN ('command', 'teammate')
            UNION ALL SELECT 1 FROM outbox WHERE state = 'pending'
        """

        async def still():
            for _ in range(3):
                if any(chat.unacknowledged() for chat in self.chats) or await self.db.all(busy):
                    return False
                await asyncio.sleep(0.02)
            return True

        await until(still)

    async def recorded(self, shown):
        """Wait until the bot has stored the id of a message that it sent. Only a test can reply sooner than that."""
        await until(lambda: self.db.all("SELECT 1 FROM outbox WHERE receipt LIKE :id", id=f'%"{shown.id}"%'))
        return shown

    async def ask(self, said_or_text, person=ANN, *, room=0, chat=None):
        """Send a command, and return the first new message that answers it."""
        chat = chat or self.chats[0]
        before = len(chat.shown)
        chat.command(person, said_or_text, room=room)
        return (await until(lambda: [shown for shown in chat.shown[before:] if shown.text.strip()]))[0]


class Crew(Setup):
    service = running = None

    async def start(self, **changes):
        await self.configure(**changes)
        self.service = Service(await open_database(self.config.store.url), self.config, self.path)
        self.running = asyncio.create_task(self.service.run())
        if self.config.node.gateway:
            await self.listening()
        return self

    async def stop(self):
        if running := self.running:
            self.running = None
            self.service.stop()
            try:
                await running
            finally:
                await self.service.db.close()
            await self.disconnected()

    async def restart(self, **changes):
        await self.stop()
        await self.start(**changes)

    async def close(self):
        try:
            await self.stop()
        finally:  # An open connection's thread would keep pytest from exiting.
            if self.db:
                await self.db.close()


class CrewProcess(Setup):
    process = None

    @property
    def log(self):
        return (self.folder / "service.log").read_text()

    def _environment(self, more):
        """None of the machine's own settings."""
        bare = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8", "PYTHONPATH": str(ROOT)}
        return bare | (more or {})

    async def spawn(self, *arguments, environment=None, **streams):
        """Any `crewline` command, with this config and clock, in a fresh interpreter."""
        command = [sys.executable, "-m", "tests.support.clock", str(self.clock.offset), *arguments]
        return await asyncio.create_subprocess_exec(
            *command, "--config", self.path, cwd=self.folder, env=self._environment(environment), **streams
        )

    def _fork(self, arguments, environment, streams):
        arguments = [*arguments, "--config", self.path]
        return Forked(arguments, self.folder, self._environment(environment), self.clock.offset, streams)

    async def cli(self, *arguments, stdin="", environment=None):
        """Returns the exit code, the output and the errors."""
        with tempfile.TemporaryDirectory() as scratch:
            given, output, errors = streams = [Path(scratch, name) for name in ("in", "out", "errors")]
            given.write_bytes(stdin.encode())
            process = self._fork(arguments, environment, streams)
            try:
                return await process.wait(), output.read_bytes().decode(), errors.read_bytes().decode()
            finally:
                if process.returncode is None:
                    process.kill()

    async def start(self, *, environment=None, wait=True, **changes):
        await self.configure(**changes)
        (log := self.folder / "service.log").touch()
        self.process = self._fork(["run"], environment, [os.devnull, log, log])
        if wait:
            await self.listening()
        return self

    async def kill(self, number=signal.SIGKILL):
        if self.process and self.process.returncode is None:
            self.process.send_signal(number)
            await self.process.wait()
            await self.disconnected()

    async def close(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()
        if self.db:
            await self.db.close()
