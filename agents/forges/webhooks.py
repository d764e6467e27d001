"""Checking a forge's webhook, and finding what it is about."""

import hashlib
import hmac
from collections.abc import Mapping
from urllib.parse import parse_qs

import orjson

from agents.config.forges import ForgeSettings
from agents.forges.protocol import Event
from router.failures import Refused
from router.http.client import PARSE_ERRORS, Json


def read_event(settings: ForgeSettings, headers: Mapping[str, str], body: bytes) -> Event:
    if not settings.webhook_secret:
        raise Refused("This repository takes no webhooks. Set its `webhook_secret`.")
    secret, gitlab = settings.webhook_secret.get_secret_value(), settings.forge_kind == "gitlab"
    # Gitea and Forgejo send GitHub's header too.
    name = "x-gitlab-token" if gitlab else "x-hub-signature-256"
    given = next((value for key, value in headers.items() if key.lower() == name), "")
    proof = secret if gitlab else "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(given.encode(errors="replace"), proof.encode()):
        raise Refused("The webhook's secret is not the repository's `webhook_secret`.")
    try:
        payload = orjson.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
        project, event = _from_gitlab(payload) if gitlab else _from_github(payload)
        return event if project.lower() == settings.project.lower() else Event()
    except PARSE_ERRORS:
        raise Refused("The webhook's body is not an event in JSON.") from None


def _from_github(payload: Json) -> tuple[str, Event]:
    issue, pull = payload.get("issue") or {}, payload.get("pull_request")
    kinds = ("check_run", "check_suite", "workflow_run", "workflow_job")
    run: Json = next((payload[kind] for kind in kinds if payload.get(kind)), {})
    pulls = [pull] if pull else [issue] if issue.get("pull_request") else run.get("pull_requests") or []
    commit = run.get("head_sha") or payload.get("sha") or ""
    project = (payload.get("repository") or {}).get("full_name", "")
    return project, Event(tuple(int(each["number"]) for each in pulls), str(commit), _branch(payload))


def _from_gitlab(payload: Json) -> tuple[str, Event]:
    kind, subject = payload.get("object_kind"), payload.get("object_attributes") or {}
    pull = subject if kind == "merge_request" else payload.get("merge_request")
    commit = subject.get("sha") or payload.get("sha") or ""
    project = (payload.get("project") or {}).get("path_with_namespace", "")
    return project, Event((int(pull["iid"]),) if pull else (), str(commit), _branch(payload))


def _branch(payload: Json) -> str:
    ref = str(payload.get("ref"))
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""
