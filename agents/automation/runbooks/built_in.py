"""The runbooks that come with crewline. Neither calls a model."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil

from agents.board import Task
from agents.board.permissions import Principal, allows
from agents.reports import costs
from agents.services import Services
from router.access import Role
from router.failures import Refused
from router.markdown.quoting import literal
from router.messages import File
from router.text import plural

Output = tuple[str, list[File]]


async def health(services: Services, task: Task, role: Role) -> Output:
    return await asyncio.to_thread(_health, services.settings.team.workspace), []


def _health(workspace: Path) -> str:
    disk, memory, gigabyte = psutil.disk_usage(str(workspace)), psutil.virtual_memory(), 1 << 30
    return (
        f"**Health of the host {literal(socket.gethostname())}**\n"
        f"Disk: {disk.percent:.0f}% used, {disk.free / gigabyte:.1f} GB free\n"
        f"Memory: {memory.percent:.0f}% used, {memory.available / gigabyte:.1f} GB free\n"
        f"Load: {', '.join(f'{load:.2f}' for load in os.getloadavg())} on {plural(os.cpu_count() or 1, 'core')}"
    )


async def cost_report(services: Services, task: Task, role: Role) -> Output:
    days, everything = int(task.spec.params["days"]), task.spec.params["scope"] == "all"
    if everything and not allows(role, "operate"):
        raise Refused("Only an admin can report on every space.")
    since = services.ledger.midnight(services.db.now(), -days)
    report = await costs.report(services.db.slow, None if everything else Principal(task.origin, role), since)
    report = await report.with_names(services.db, services.access)
    period = f"since {services.ledger.day(since)}"
    chart = await asyncio.to_thread(_chart, f"Model spend by person {period}", report.by("person")[:15])
    files = [File("cost.csv", "text/csv", report.csv().encode()), File("cost.png", "image/png", chart)]
    return report.markdown(period), files


def _chart(title: str, bars: list[tuple[str, float]]) -> bytes:
    from agents.reports.chart import bar_chart  # Pillow is slow to import, so it waits until now, in a thread.

    return bar_chart(title, bars)


BUILT_IN: dict[str, Callable[[Services, Task, Role], Awaitable[Output]]] = {
    "health": health,
    "cost_report": cost_report,
}
