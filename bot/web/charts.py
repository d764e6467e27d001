"""Charts of requests finished, what they cost, pull requests merged and waiting time."""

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
        candidates = (step * scale for step in (1, 2, 3, 4, 6, 8, 10, 20))
        return next(top for top in candidates if top >= tallest and top not in (1, 3))


def _finished(sums: Counter[str]) -> int:
    return sum(sums[state] for state in FINAL_STATES)


def _spend_per_request(sums: Counter[str]) -> float:
    return max(sums["usd"], 0) / _finished(sums) if _finished(sums) else 0


def _mean_wait(sums: Counter[str]) -> float:
    return max(sums["waited"], 0) / (sums["queued"] or 1)


def _seconds(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 10 and round(seconds, 4) else duration(seconds)


def _figures(sums: Counter[str], with_merges: bool) -> dict[str, str]:
    """The same figures describe one day and the whole period."""
    return {
        "Requests finished": f"{_finished(sums):,}",
        **{state.capitalize(): f"{sums[state]:,}" for state in FINAL_STATES},
        "Spend": dollars(sums["usd"]),
        "Spend per request": dollars(_spend_per_request(sums)) if _finished(sums) else "–",
        **({"Pull requests merged": f"{sums['merged']:,}"} if with_merges else {}),
        "Mean wait": _seconds(_mean_wait(sums)) if sums["queued"] else "–",
    }


def _charts(days: Mapping[str, Counter[str]], with_merges: bool) -> list[Chart]:
    def of_one(title: str, series: str, value: Callable[[Counter[str]], float], show: Callable[[float], str]) -> Chart:
        return Chart(title, [series], {day: [value(sums)] for day, sums in days.items()}, show)

    whole, ended = "{:,.0f}".format, {day: [sums[state] for state in FINAL_STATES] for day, sums in days.items()}
    return [
        Chart("Requests finished", FINAL_STATES, ended, whole),
        of_one("Spend", "spend", lambda sums: max(sums["usd"], 0), dollars),
        of_one("Spend per request", "spend", _spend_per_request, dollars),
        *[of_one("Pull requests merged", "merged", lambda sums: sums["merged"], whole)] * with_merges,
        of_one("Mean wait for a teammate", "wait", _mean_wait, _seconds),
    ]


@routes.get("/charts")
async def charts(request: web.Request) -> web.Response:
    site, principal = context(request)
    period = whole_number(request, "days", 14, 1, MOST_DAYS)
    trend = await site.trends.seen_by(principal, period)
    days = {f"{date.fromisoformat(day):%-d %b}": sums for day, sums in trend.days.items()}
    total = sum(days.values(), Counter[str]())
    with_merges = bool(site.config.repos or total["merged"])
    spend = {name: (+trend.spend[name]).most_common(6) for name in ("person", "space", "model")}
    return await page(
        request,
        "charts",
        people=[key for key, _ in spend["person"] + spend["space"]],
        period=period,
        figures=_figures(total, with_merges),
        by_day={day: _figures(sums, with_merges) for day, sums in reversed(days.items())},
        charts=_charts(days, with_merges),
        spend=spend,
        empty=not (_finished(total) or total["usd"] or total["merged"]),
    )
