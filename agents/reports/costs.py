"""Where the money went."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from agents.board import Principal
from router.markdown.quoting import literal
from router.store import Reader, Row
from router.text import dollars, plural

DIMENSIONS = ("person", "space", "teammate", "schedule", "model")
COLUMNS = ("calls", "input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens", "usd")
SHOWN = 5

GROUPED = """
    SELECT person, space, teammate, coalesce(CAST(schedule_id AS TEXT), '') AS schedule, model, basis,
        count(*) AS calls, sum(input_tokens) AS input_tokens, sum(cache_write_tokens) AS cache_write_tokens,
        sum(cache_read_tokens) AS cache_read_tokens, sum(output_tokens) AS output_tokens, sum(usd) AS usd
    FROM ledger WHERE at >= :since AND {visible}
    GROUP BY person, space, teammate, schedule_id, model, basis ORDER BY usd DESC
"""


@dataclass(frozen=True, slots=True)
class Report:
    rows: Sequence[Row]

    @property
    def usd(self) -> float:
        return sum(float(row["usd"]) for row in self.rows)

    def by(self, dimension: str) -> list[tuple[str, float]]:
        totals: Counter[str] = Counter()
        for row in self.rows:
            totals[row[dimension]] += row["usd"]
        return [(name, float(usd)) for name, usd in totals.most_common() if name]

    def markdown(self, period: str) -> str:
        calls = sum(row["calls"] for row in self.rows)
        lines = [f"**{dollars(self.usd)}** {period}, in {plural(calls, 'model call')}."]
        for dimension in DIMENSIONS:
            if totals := self.by(dimension):
                shown = [f"{literal(name)} {dollars(usd)}" for name, usd in totals[:SHOWN]]
                if len(totals) > SHOWN:
                    shown.append(f"and {len(totals) - SHOWN} more")
                lines.append(f"By {dimension}: {', '.join(shown)}")
        if unpriced := sorted({row["model"] for row in self.rows if row["basis"] == "unpriced"}):
            lines.append(f"No price is known for {literal(', '.join(unpriced))}, so it is counted by tokens.")
        if estimated := sum(row["usd"] for row in self.rows if row["basis"] == "estimate"):
            lines.append(f"{dollars(estimated)} of this is estimated, for calls in flight or cut short.")
        return "\n".join(lines)

    def csv(self) -> str:
        writer = csv.writer(text := io.StringIO())
        writer.writerow((*DIMENSIONS, "basis", *COLUMNS))
        for row in self.rows:
            numbers = [int(row[column]) for column in COLUMNS[:-1]]
            writer.writerow((*(_cell(row[name]) for name in DIMENSIONS), row["basis"], *numbers, f"{row['usd']:.6f}"))
        return text.getvalue()


def _cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


async def report(db: Reader, principal: Principal | None, since: float) -> Report:
    """The spend that the principal may see, or all of it if there is no principal."""
    visible = principal.condition.replace("requester", "person") if principal else "1 = 1"
    return Report(await db.all(GROUPED.format(visible=visible), since=since, **(principal.params if principal else {})))
