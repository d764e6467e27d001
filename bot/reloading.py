"""Reading the config again while the service runs, when an admin or SIGHUP asks."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from agents.services import Services
from agents.team import reloads
from bot.config import changes, loading
from bot.config.changes import Changes
from bot.config.schema import Config
from router.access import audit
from router.failures import Misconfigured, log
from router.markdown.quoting import fenced, literal
from router.messages.origin import operator_at
from router.outbox import outbox
from router.store.signals import retry_on_store_error


class Reloader:
    def __init__(
        self, services: Services, config: Config, path: Path | None, node: str, applied: Callable[[], Awaitable[None]]
    ) -> None:
        """`applied` brings what is stored, such as the roster, in line with the config."""
        self._services, self._config, self._path, self._node, self._applied = services, config, path, node, applied
        self._signalled = False
        self._last: reloads.Reload | None = None

    def signal(self) -> None:
        self._signalled = True
        self._services.db.signals.fire([reloads.TOPIC])

    async def start(self) -> None:
        self._last = await reloads.latest(self._services.db)

    async def attend(self) -> None:
        db = self._services.db
        latest = await reloads.latest(db)
        asked = latest if latest != self._last else None
        if not (asked or self._signalled):
            return
        self._signalled, self._last = False, latest
        origin, text = asked.asked_by if asked else operator_at("cli"), await self._reload()

        async def answer() -> None:
            async with db.transaction() as tx:
                await audit.record(tx, origin.person, "reloaded", origin.space, text)
                await outbox.add(tx, origin, origin.reply(text, audience="chat" if origin.private else "direct"))

        await retry_on_store_error(answer)

    async def _reload(self) -> str:
        try:
            wanted = await asyncio.to_thread(loading.load, self._path)
        except Misconfigured as error:
            log.error(reloads.REFUSED, why=str(error))
            return f"{reloads.REFUSED}\n{fenced(str(error))}"
        made = changes.apply(self._config, wanted)
        if made.tables:
            self._services.access.take_over(self._config.access())
            self._services.reconfigure(made.tables)
            await retry_on_store_error(self._applied)
            await self._services.skills.refresh()
        log.info("reloaded", changed=made.applied, need_restart=made.need_restart)
        return self._describe(made)

    def _describe(self, made: Changes) -> str:
        lists = {"Changed:": made.applied, "These need a restart:": made.need_restart}
        nothing = "" if made.applied or made.need_restart else " Nothing has changed."
        lines = [f"{reloads.DONE} {literal(self._node)}.{nothing}"]
        lines += [
            "\n".join([heading, *(f"- {literal(each)}" for each in items)]) for heading, items in lists.items() if items
        ]
        return "\n\n".join(lines)
