"""Reading the alerts in a delivery. A template is plain substitution: `{a.b.0}` is a field of the payload."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

import orjson

from agents.automation.alerts.alert import Alert
from bot.config.webhooks import FIELD, Condition, WebhookSettings
from router.failures import Refused
from router.text import clipped, one_line, redact

MAX_ALERTS = 10_000
EVIDENCE_CHARACTERS = 20_000
FORM = b"payload="
PAGES = ("html_url", "target_url", "details_url", "environment_url", "log_url")
"""Of the addresses in GitHub's payloads, those of pages. The dozens of others lead to its API, or to pictures."""


class Delivery(NamedTuple):
    alerts: list[Alert]
    """One alert for each fingerprint, urgent ones first. Alerts that fail the `when` condition are left out."""
    unusable: list[str]
    """The reason for each alert that could not be read."""
    cut: int = 0
    """How many alerts the sender says that it left out."""


def read_delivery(name: str, hook: WebhookSettings, headers: Mapping[str, str], body: bytes) -> Delivery:
    # GitHub does not sign its delivery id, so the body identifies the delivery instead.
    key = body if hook.kind == "github" else headers.get("Idempotency-Key", "").encode(errors="replace")
    delivery, (payloads, cut) = _digest(key) if key else "", _payloads(hook, headers, body)
    found: dict[str, list[Alert]] = {}
    unusable: list[str] = []
    for payload in payloads:
        try:
            if alert := _alert(name, hook, payload, delivery):
                found.setdefault(alert.fingerprint, []).append(alert)
        except Refused as refusal:
            unusable.append(str(refusal))
        except (orjson.JSONEncodeError, RecursionError):
            unusable.append("The payload is nested too deeply.")
    if unusable and len(unusable) == len(payloads):
        raise Refused(unusable[0])
    return Delivery(sorted(map(_merged, found.values()), key=lambda alert: not alert.urgent), unusable, cut)


def _merged(sharing: list[Alert]) -> Alert:
    """Alerts that share a fingerprint are over only when all are, and urgent if one that fires is."""
    current = [alert for alert in sharing if alert.firing] or sharing
    starts = tuple(start for alert in current for start in alert.starts)
    return replace(max(current, key=lambda alert: alert.urgent), starts=starts)


def _payloads(hook: WebhookSettings, headers: Mapping[str, str], body: bytes) -> tuple[list[Any], int]:
    if hook.kind == "github" and body.startswith(FORM):
        body = unquote_to_bytes(body.removeprefix(FORM).replace(b"+", b" "))
    try:
        payload = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise Refused(f"The body is not JSON: {error}.") from None
    if hook.kind == "json":
        return [payload], 0
    if not isinstance(payload, dict):
        raise Refused("The body must be a JSON object.")
    if hook.kind == "github":
        event = headers.get("X-GitHub-Event", "")
        return [] if event == "ping" else [payload | {"event": redact(event)}], 0
    alerts = payload.get("alerts")
    if not isinstance(alerts, list) or len(alerts) > MAX_ALERTS:
        raise Refused(f"The body must have `alerts`, a list of at most {MAX_ALERTS:,}.")
    return alerts, cut if isinstance(cut := payload.get("truncatedAlerts"), int) else 0


def _alert(name: str, hook: WebhookSettings, payload: Any, delivery: str) -> Alert | None:
    resolved = _meets(payload, hook.resolved_when)
    if not resolved and hook.when and not _meets(payload, hook.when):
        return None
    identity = hook.fingerprint or hook.title
    fields = FIELD.findall(identity)
    values = [_field(payload, path) for path in fields] if identity else [_as_text(payload)]
    if hook.kind == "alertmanager" and fields and not any(values):
        values = [_field(payload, "fingerprint")]  # Not every alert has the labels that the operator chose.
    if fields and not any(values):
        raise Refused(f"The payload has no {fields[0]}, by which [webhooks.{name}] tells alerts apart.")
    named = {key for path in FIELD.findall(hook.details) for key in path.split(".")}
    shown = _without_api_links(payload, {*PAGES, *named}) if hook.kind == "github" else payload
    details = _fill(hook.details, shown) if hook.details else _as_text(shown)
    return Alert(
        fingerprint=_digest(orjson.dumps(values)),
        title=one_line(redact(_fill(hook.title, payload))) or f"An alert from {name}",
        evidence=clipped(redact(details), EVIDENCE_CHARACTERS),
        firing=not resolved,
        urgent=_meets(payload, hook.urgent_when),
        delivery=delivery,
        starts=_starts(payload) if hook.kind == "alertmanager" else (),
    )


def _without_api_links(value: Any, kept: set[str]) -> Any:
    if isinstance(value, list):
        return [_without_api_links(each, kept) for each in value]
    if not isinstance(value, dict):
        return value
    keys = [key for key in value if key in kept or not (key in ("url", "node_id") or key.endswith("_url"))]
    return {key: _without_api_links(value[key], kept) for key in keys}


def _starts(payload: Any) -> tuple[float, ...]:
    try:
        return (datetime.fromisoformat(_field(payload, "startsAt")).timestamp(),)
    except (ValueError, OverflowError):
        return ()


def _meets(payload: Any, condition: Condition) -> bool:
    return bool(condition) and all(_field(payload, path) in values for path, values in condition.items())


def _fill(template: str, payload: Any) -> str:
    return FIELD.sub(lambda found: _field(payload, found[1]), template)


def _field(value: Any, path: str) -> str:
    """The value at a dotted path, as text. Empty if the payload has no such field."""
    for key in path.split("."):
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return "" if value is None else _as_text(value)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
