"""Gathered alerts in words, for their thread and for the teammate."""

from collections.abc import Sequence

from router.markdown.quoting import literal
from router.messages import File
from router.store import Row
from router.text import clipped, plural

MAX_LINES, EXAMPLE_CHARACTERS = 20, 800
EVIDENCE_FILE = "alerts.txt"


def for_thread(alerts: Sequence[Row]) -> str:
    groups = _groups(alerts)
    lines = [f"- {literal(_heading(group))}" for group in groups[:MAX_LINES]]
    return "\n".join([f"{plural(len(alerts), 'alert')}:", *lines, *_rest(groups)])


def for_teammate(alerts: Sequence[Row]) -> str:
    groups = _groups(alerts)
    opening = f"Gathered here: {plural(len(alerts), 'alert')}, which may share a cause. {EVIDENCE_FILE} has them all."
    examples = [f"{_heading(group)}\n{clipped(group[0]['evidence'], EXAMPLE_CHARACTERS)}" for group in groups]
    return "\n\n".join([opening, *examples[:MAX_LINES], *_rest(groups)])


def evidence_file(alerts: Sequence[Row]) -> File:
    text = "".join(f"{_title(row)}\n{row['evidence']}\n\n" for row in alerts)
    return File(EVIDENCE_FILE, "text/plain", text.encode())


def titles_file(alerts: Sequence[Row]) -> File:
    """Only the titles, because payloads are never shown in the chat."""
    return File("alert-titles.txt", "text/plain", "".join(sorted(f"{_title(row)}\n" for row in alerts)).encode())


def _groups(alerts: Sequence[Row]) -> list[list[Row]]:
    """The largest first. A title's first word is usually the alert's name; a short list needs no grouping."""
    groups: dict[str, list[Row]] = {}
    for alert in sorted(alerts, key=lambda alert: not alert["firing"]):  # Firing alerts first: they head the group.
        key = alert["title"].partition(" ")[0] if len(alerts) > MAX_LINES else alert["fingerprint"]
        groups.setdefault(key, []).append(alert)
    return sorted(groups.values(), key=len, reverse=True)


def _heading(group: Sequence[Row]) -> str:
    return _title(group[0]) + (f", and {len(group) - 1:,} more like it" if len(group) > 1 else "")


def _rest(groups: Sequence[Sequence[Row]]) -> list[str]:
    left_out = sum(map(len, groups[MAX_LINES:]))
    return [f"- and {plural(left_out, 'other alert')}"] if left_out else []


def _title(alert: Row) -> str:
    return f"{alert['title']}{'' if alert['firing'] else ' (resolved)'}"
