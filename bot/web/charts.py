"""Charts of spend, throughput and waiting time."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import floor, log10

from aiohttp import web

from agents.reports.trends import MOST_DAYS
from bot.web.rendering import page
from bot.web.site import context, whole_number
from router.text import dollars, duration

routes = web.RouteTableDef()
FINAL_STATES = ("completed", "failed", "cancelled")


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    series: Sequence[str]
    bars: Mapping[str, Sequence[float]]
    """For each day, a value of each series."""
    show: Callable[[float], str]

    @property
    def top(self) -> float:
        """A round number at or above the tallest bar, whose half is round too."""
        tallest = max(map(sum, self.bars.values())) or 2
        scale = 10.0 ** floor(log10(tallest))
        candidates = (step * scale for step in (1, 2, 3, 4, 6, 8, 10))
        return next(top for top in candidates if top >= tallest and top not in (1, 3))


def _mean_wait(sums: Counter[str]) -> float:
    return max(sums["waited"], 0) / (sums["queued"] or 1)


def _seconds(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 10 and round(seconds, 4) else duration(seconds)


@routes.get("/charts")
async def charts(request: web.Request) -> web.Response:
    site, principal = context(request)
    period = whole_number(request, "days", 14, 1, MOST_DAYS)
    trend = await site.trends.seen_by(principal, period)
    days = {f"{date.fromisoformat(day):%-d %b}": sums for day, sums in trend.days.items()}
    total = sum(days.values(), Counter[str]())
    ended = sum(total[state] for state in FINAL_STATES)
    figures = {
        "Spend": dollars(total["usd"]),
        "Tasks finished": f"{ended:,}",
        "Completed": f"{total['completed'] / ended:.0%}" if ended else "–",
        "Mean wait": _seconds(_mean_wait(total)) if total["queued"] else "–",
    }
    throughput = {day: [sums[state] for state in FINAL_STATES] for day, sums in days.items()}
    all_charts = [
        Chart("Spend", ["spend"], {day: [max(sums["usd"], 0)] for day, sums in days.items()}, dollars),
        Chart("Throughput", FINAL_STATES, throughput, "{:,.0f}".format),
        Chart("Mean wait for a teammate", ["wait"], {day: [_mean_wait(sums)] for day, sums in days.items()}, _seconds),
    ]
    spend = {name: (+trend.spend[name]).most_common(6) for name in ("person", "space", "model")}
    empty = not (ended or total["usd"])
    return await page(request, "charts", period=period, figures=figures, charts=all_charts, spend=spend, empty=empty)
