"""Finding the entries that match a query best.

The index gives only the newest matches of each word, so a long history adds little to the cost of a search. They are
ranked here, by BM25 with figures from the searcher's own entries alone. The stores' ranking would use everyone's, and
so would let one space learn which words another uses.
"""

import asyncio
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agents.knowledge import index, words
from agents.knowledge.words import Word
from router.store import Reader, Row

NEWEST, NEWEST_ROUTINE = 200, 20
"""How many matches of each word are considered, from what people asked for and from scheduled runs."""
NEWEST_TOGETHER, RANKED, UNINDEXED = 30, 200, 100
WORDS_TOGETHER = 4
"""To show that words never meet, the index must read all of their matches. So only the rarest are tried together."""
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

    def query(self, terms: Sequence[str], *, routine: bool | None = None) -> str:
        """For `newest_matches`: the entries that have all these terms. `routine` picks or drops scheduled runs.

        The query is a flat list of parts joined by `AND`. PostgreSQL tries them in order, so the marks come first.
        """
        marks = [index.audience("space", self.space)] if self.space is not None else []
        marks += [index.audience("person", self.person)] if self.person else []
        query = " AND ".join([f"({' OR '.join(marks)})", *terms] if marks else terms)
        return query if routine is None else f"{query} {'AND' if routine else 'NOT'} {index.ROUTINE}"


async def best(db: Reader, scope: Scope, wanted: Sequence[Word], limit: int) -> tuple[list[int], Weights]:
    """The ids of the best entries, and how much each word counted."""
    lookups = [(scope.query(word, routine=False), NEWEST) for word in wanted]
    lookups += [(scope.query(word, routine=True), NEWEST_ROUTINE) for word in wanted]
    found = await _newest(db, lookups)
    asked, routine = dict(zip(wanted, found, strict=False)), dict(zip(wanted, found[len(wanted) :], strict=True))
    weights = {word: math.log(1 + NEWEST / max(len(asked[word]) + len(routine[word]), 1)) for word in wanted}
    rough: dict[int, float] = defaultdict(float)
    for matches, share in ((asked, 1), (routine, ROUTINE_WEIGHT)):
        for word, entries in matches.items():
            for entry in entries:
                rough[entry] += weights[word] * share
    ids = sorted(rough, key=lambda entry: (rough[entry], entry), reverse=True)[:RANKED]
    # The older matches of a common word were cut off. Asking for such words together finds the best of those.
    if len(common := [word for word in wanted if len(asked[word]) == NEWEST]) > 1:
        rarest = sorted(common, key=lambda word: min(asked[word]))[:WORDS_TOGETHER]
        together = scope.query([term for word in rarest for term in word], routine=False)
        ids += (await _newest(db, [(together, NEWEST_TOGETHER)]))[0]
    rows = await db.all(CANDIDATES.format(visible=scope.condition), ids=ids, **scope.params)
    return (await asyncio.to_thread(_ranked, rows, weights))[:limit], weights


async def _newest(db: Reader, lookups: Sequence[tuple[str, int]]) -> list[list[int]]:
    """For each query, that many of its newest matches."""
    selects = (f"SELECT {n}, id FROM newest_matches(:q{n}, {most}) AS found" for n, (_, most) in enumerate(lookups))
    found: list[list[int]] = [[] for _ in lookups]
    for n, entry in await db.all(" UNION ALL ".join(selects), **{f"q{n}": each[0] for n, each in enumerate(lookups)}):
        found[n].append(entry)
    return found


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
        # As in BM25+, a word counts for something however long the entry is. Thorough answers would lose otherwise.
        score = sum(weights[word] * (0.5 + count / (count + damping)) for word, count in times.items() if count)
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
