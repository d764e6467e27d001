"""Where the money went."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agents.board import Principal
from agents.reports.spreadsheets import as_csv
from router.access import Access, names
from router.markdown.quoting import literal
from router.store import Reader, Row
from router.text import dollars, plural

DIMENSIONS = ("person", "space", "teammate", "schedule", "model")
INPUT = ("input_tokens", "cache_write_tokens", "cache_read_tokens")
"""The API counts each input token in exactly one of these."""
COUNTS = ("calls", *INPUT, "output_tokens")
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
    names: Mapping[str, str] = field(default_factory=dict)
    """What each person is called."""
    space_names: Mapping[str, str] = field(default_factory=dict)

    @property
    def usd(self) -> float:
        return sum(float(row["usd"]) for row in self.rows)

    def by(self, dimension: str) -> list[tuple[str, float]]:
        totals: Counter[str] = Counter()
        for row in self.rows:
            totals[row[dimension]] += row["usd"]
        called = {"person": self.names, "space": self.space_names}.get(dimension, {})
        return [(called.get(key, key), float(usd)) for key, usd in totals.most_common() if key]

    async def with_names(self, db: Reader, access: Access) -> "Report":
        people = await names.of(db, access, {row["person"] for row in self.rows})
        return Report(self.rows, people, await names.of_spaces(db, access, (row["space"] for row in self.rows)))

    def markdown(self, period: str) -> str:
        calls = sum(row["calls"] for row in self.rows)
        lines = [f"**{dollars(self.usd)}** {period}, in {plural(calls, 'model call')}."]
        if (share := cache_share(self.rows)) is not None:
            lines.append(f"{share:.0%} of the input tokens were read from the cache.")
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
        headings = (*DIMENSIONS, "basis", *COUNTS, "usd", "cache_read_share", "name")
        return as_csv([headings, *map(self._csv_row, self.rows)])

    def _csv_row(self, row: Row) -> tuple[object, ...]:
        share = cache_share([row])
        return (
            *(row[column] for column in (*DIMENSIONS, "basis")),
            *(int(row[column]) for column in COUNTS),
            f"{row['usd']:.6f}",
            "" if share is None else f"{share:.4f}",
            self.names.get(row["person"], row["person"]),
        )


def cache_share(rows: Sequence[Row]) -> float | None:
    """The share of all input tokens that was read from the cache, or None if none were counted."""
    total = sum(int(row[column]) for row in rows for column in INPUT)
    return sum(int(row["cache_read_tokens"]) for row in rows) / total if total else None


async def report(db: Reader, principal: Principal | None, since: float) -> Report:
    """The spend that the principal may see, or all of it if there is no principal."""
    visible = principal.condition.replace("requester", "person") if principal else "1 = 1"
    return Report(await db.all(GROUPED.format(visible=visible), since=since, **(principal.params if principal else {})))
