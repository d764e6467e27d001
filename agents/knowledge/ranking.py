"""Finding the entries that match a query best.

The index gives only the newest matches of each word, so a search costs the same however long the history is. They are
ranked here, by BM25 with figures from the searcher's own entries alone. The stores' ranking would use everyone's, and
so would let one space learn which words another uses.
"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agents.knowledge import index, words
from agents.knowledge.words import Word
from router.store import Reader, Row

NEWEST, NEWEST_ROUTINE = 200, 20
"""How many matches of each word are considered, from what people asked for and from scheduled runs."""
RANKED, UNINDEXED = 200, 100
ROUTINE_WEIGHT, RUNS_OF_A_SCHEDULE = 0.5, 2
SATURATION, LENGTH_EFFECT = 1.2, 0.5
PASSAGE = re.compile(r"\S.{0,200}?(?:[.!?](?=\s)|[。！？]|$)|\S.{0,160}(?=\s)|\S.{0,160}", re.MULTILINE)

CANDIDATES = f"""
    SELECT id, space, requester, schedule_id, at, terms, '' AS text FROM search_entries
    WHERE id IN :ids AND terms IS NOT NULL AND {{visible}}
    UNION ALL SELECT * FROM (
        SELECT id, space, requester, schedule_id, at, terms, text FROM search_entries
        WHERE terms IS NULL AND {{visible}} ORDER BY id DESC LIMIT {UNINDEXED}
    ) AS unindexed
"""
Weights = Mapping[Word, float]


@dataclass(frozen=True, slots=True)
class Scope:
    """The entries that someone may see."""

    space: str | None
    """None for every space."""
    person: str | None
    """Whose entries in other spaces also count."""
    condition: str
    """The rule itself, as SQL. The marks in the index only narrow the search."""
    params: Mapping[str, Any]

    def query(self, terms: Sequence[str], *routines: bool) -> str:
        """For `newest_matches`: the entries that have all these terms."""
        marks = []
        for routine in routines:
            marks.append(index.audience("all" if self.space is None else "space", self.space or "", routine=routine))
            if self.person:
                marks.append(index.audience("person", self.person, routine=routine))
        return " AND ".join([f"({' OR '.join(marks)})", *terms])


async def best(db: Reader, scope: Scope, wanted: Sequence[Word], limit: int) -> tuple[list[int], Weights]:
    """The ids of the best entries, and how much each word counted."""
    # Asking for all the words together finds an old entry of which each word alone is common.
    asked = list(dict.fromkeys([*wanted, tuple(dict.fromkeys(term for word in wanted for term in word))]))
    queries = {f"q{n}": scope.query(word, False) for n, word in enumerate(asked)}
    queries |= {f"r{n}": scope.query(word, True) for n, word in enumerate(asked)}
    sql = " UNION ALL ".join(
        f"SELECT {name[1:]}, {int(name[0] == 'r')}, id "
        f"FROM newest_matches(:{name}, {NEWEST_ROUTINE if name[0] == 'r' else NEWEST}) AS matches"
        for name in queries
    )
    matches = [(asked[n], routine, entry) for n, routine, entry in await db.all(sql, **queries)]
    counts = Counter(word for word, _, _ in matches)
    weights = {word: math.log(1 + NEWEST / max(counts[word], 1)) for word in asked}
    rough: dict[int, float] = {}
    for word, routine, entry in matches:
        rough[entry] = rough.get(entry, 0) + weights[word] * (ROUTINE_WEIGHT if routine else 1)
    ids = sorted(rough, key=lambda entry: (rough[entry], entry), reverse=True)[:RANKED]
    rows = await db.all(CANDIDATES.format(visible=scope.condition), ids=ids, **scope.params)
    weights = {word: weights[word] for word in wanted}
    return (await asyncio.to_thread(_ranked, rows, weights))[:limit], weights


def _ranked(rows: Sequence[Row], weights: Weights) -> list[int]:
    found = []
    for row in rows:
        terms = row["terms"] or index.terms_of(row)
        if any((times := {word: min(terms.count(f" {term} ") for term in word) for word in weights}).values()):
            found.append((row, times, terms.count(" ")))
    usual_length = sum(length for _, _, length in found) / max(len(found), 1)
    scored = []
    for row, times, length in found:
        damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * length / usual_length)
        score = sum(weights[word] * count / (count + damping) for word, count in times.items())
        scored.append((score * (ROUTINE_WEIGHT if row["schedule_id"] else 1), row["id"], row["schedule_id"]))
    runs: Counter[int] = Counter()
    ids = []
    for _, entry, schedule in sorted(scored, reverse=True):
        runs[schedule] += 1
        if not schedule or runs[schedule] <= RUNS_OF_A_SCHEDULE:
            ids.append(entry)
    return ids


def excerpt(text: str, weights: Weights, characters: int) -> str:
    """From the passage with the most of the words. A tie goes to the first after the request, which is the title."""
    start, most = 0, (0.0, False)
    request_ends = text.find(index.GAP)
    for passage in PASSAGE.finditer(text) if len(text) > characters else ():
        terms = set(words.terms(passage[0]))
        score = sum(weight for word, weight in weights.items() if terms.issuperset(word))
        if score and (score, passage.start() > request_ends) > most:
            start, most = passage.start(), (score, passage.start() > request_ends)
    shown = " ".join(text[start : start + characters].split())
    return f"{'…' * bool(start)}{shown}{'…' * bool(text[start + characters :].strip())}"
