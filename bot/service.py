"""The running service: wiring its parts together, and stopping them in order."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from agents.automation.pull_requests import watching
from agents.board import cards, handover
from agents.knowledge import index, skill_folders
from agents.runtime.heartbeat import Heartbeat
from agents.runtime.worker import Worker
from agents.services import Services
from agents.team import conversations, reloads
from agents.tools import equipment
from agents.upkeep import retention
from bot.config.schema import Config
from bot.inbound.chat_commands import SLOW_COMMANDS
from bot.inbound.message_router import MessageRouter
from bot.platforms import adapters
from bot.reloading import Reloader
from bot.web.server import serve_dashboard
from bot.webhooks.server import serve_webhooks
from router.failures import Misconfigured, StoreError, log
from router.gateway import presence
from router.gateway.gateway import Gateway
from router.outbox import outbox
from router.outbox.channel import Channel
from router.platforms.pacing import Pacer
from router.platforms.protocol import Platform
from router.store import Database, leases, progress, reserve, retry_on_store_error
from router.store.node import Node
from router.store.opening import sqlite_path

FLUSH_SECONDS = 3.0
RELEASE_SECONDS = 5.0


class Service:
    def __init__(self, db: Database, config: Config, config_path: Path | None) -> None:
        self.db, self.config = db, config
        database = sqlite_path(config.store.url)
        hidden = [config_path, *(Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm") if database)]
        self.services = Services(db, config.access(), config, [path for path in hidden if path])
        self._count_progress = partial(progress.count, db, config.team.workspace / "nodes")
        try:
            self.node = Node(config.team.workspace / "nodes")
        except OSError as error:
            problem = f"cannot write to {config.team.workspace}: {error.strerror}"
            raise Misconfigured(f"[team] workspace: {problem}.") from None
        self._router = MessageRouter(db, config, self.services.access)
        self._heartbeat = Heartbeat(self.services, self.node)
        self._worker = Worker(self.services, self.node.name)
        self.reloader = Reloader(self.services, config, config_path, self.node.name, self._follow_config)
        self.gateways: list[Gateway] = []
        self._stopping = asyncio.Event()
        self._drain_seconds = config.node.drain_seconds
        for name, settings in config.platforms.items() if config.node.gateway else ():
            self.add_platform(name, *adapters.build(name, settings))

    def add_platform(self, name: str, platform: Platform, pacer: Pacer) -> None:
        channel = Channel(self.db, name, platform, pacer)
        self.gateways.append(Gateway(self.db, self.services.access, channel, self._router, cards.describe))

    def stop(self, drain_seconds: float | None = None) -> None:
        self._drain_seconds = self._drain_seconds if drain_seconds is None else drain_seconds
        self._stopping.set()

    async def run(self) -> None:
        """Run until `stop` is called. Killing the process instead loses no work."""
        try:
            await retry_on_store_error(self._prepare)
            async with asyncio.TaskGroup() as group:
                loops = [group.create_task(loop) for loop in self._loops()]
                log.info(
                    "started", node=self.node.name, platforms=",".join(each.channel.name for each in self.gateways)
                )
                await self._stopping.wait()
                await self._drain()
                for loop in loops:
                    loop.cancel()
        except ExceptionGroup as errors:  # Early releases of Python 3.11 wrap what is raised inside `except*`.
            if faults := errors.subgroup(Misconfigured):
                raise faults.exceptions[0] from None
            raise
        finally:
            await self._close()

    async def _prepare(self) -> None:
        await self._count_progress()
        await self.reloader.start()
        await self._follow_config()

    async def _follow_config(self) -> None:
        self.db.signals.heartbeat = self.config.team.heartbeat_seconds
        await self._heartbeat.start()
        if self.config.node.worker:
            async with self.db.transaction() as tx:
                await self.services.health.start(tx)

    def _loops(self) -> Iterator[Coroutine[Any, Any, object]]:
        db, config, node = self.db, self.config, self.node.name
        yield from (gateway.run(node) for gateway in self.gateways)
        yield db.watch()
        yield db.signals.repeat(self._heartbeat.beat)
        yield db.signals.repeat(self._count_progress, every=progress.COUNT_EVERY_SECONDS)
        yield db.signals.repeat(self.reloader.attend, reloads.TOPIC)
        yield db.signals.repeat(self._router.answer_slow_commands, SLOW_COMMANDS)
        if database := sqlite_path(config.store.url):
            yield reserve.keep(database)
        if self.gateways:
            yield self._give_up_if_every_token_is_rejected()
        if config.web:
            yield serve_dashboard(self.services, config)
        if config.node.gateway:
            yield serve_webhooks(self.services, config)
        if config.node.worker:
            yield self._worker.run()
            yield self.services.mcp.run()
            yield watching.run(self.services)
            yield index.run(db)
            yield db.signals.repeat(lambda: self.services.skills.refresh(), every=skill_folders.REFRESH_SECONDS)
            yield retention.run(db, config.retention, config.team.workspace, node)
            yield leases.hold(db, f"{presence.WORKER}{node}", node, lambda _: self._warm_up())

    async def _warm_up(self) -> None:
        if self.config.model.configured:
            await self.services.model.load()
        if problem := await self.services.sandbox.problem():
            effect = "bash runs only with approval" if self.config.sandbox.allow_unsandboxed else "bash is off"
            log.warning(effect, why=problem)
        await equipment.prepare_workbench(self.services)

    async def _give_up_if_every_token_is_rejected(self) -> None:
        rejections = await asyncio.gather(*(gateway.rejected for gateway in self.gateways))
        raise Misconfigured("\n".join(map(str, rejections)))

    async def _drain(self) -> None:
        """Keep listening while work drains: no other node can listen yet, and slash commands are never redelivered."""
        log.info("draining", seconds=self._drain_seconds)
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(self._drain_seconds + FLUSH_SECONDS):
                await self._worker.drain(self._drain_seconds)
                for gateway in self.gateways:
                    gateway.stop_listening()
                all_sent = self.db.signals.until(self._all_sent, "sent", every=0.1)
                await asyncio.wait_for(all_sent, min(FLUSH_SECONDS, self._drain_seconds))

    async def _all_sent(self) -> bool:
        platforms = [gateway.channel.name for gateway in self.gateways if gateway.serving]
        return not any([await outbox.has_pending(self.db, platform) for platform in platforms])

    async def _close(self) -> None:
        """Release every lease, so that another node or the next start can take over at once."""
        mine = [self.node.name]
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(RELEASE_SECONDS):
                async with self.db.transaction() as tx:
                    await handover.release_all(tx, mine)
                    await conversations.release_all(tx, mine)
                    await leases.release(tx, mine)
                await self._count_progress()
        for gateway in self.gateways:
            await gateway.channel.platform.close()
        await self.services.model.close()
        self.node.close()
        log.info("stopped")
