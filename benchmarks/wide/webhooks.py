"""Each kind of webhook, from the request until the answer that says it is stored."""

import hmac
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import aiohttp
import orjson

from benchmarks.harness import Timings, crew_on, soon, stopwatch, typical
from router.store import Database, Json, key_values
from tests.support.ports import free_port

TITLE = "A new alert / a repeat"
SECRET = "a-made-up-webhook-secret"


def _alerts(count: int, number: int) -> Json:
    firing = {"status": "firing", "labels": {"alertname": "DiskFull", "instance": "db1"}}
    return {"alerts": [firing | {"fingerprint": f"{count}-{number}-{index}"} for index in range(count)]}


def _failed_run(number: int) -> Json:
    run = {"name": "CI", "conclusion": "failure", "workflow_id": number, "head_branch": "main"}
    return {"workflow_run": run, "repository": {"full_name": "acme/api"}}


DELIVERIES: dict[str, tuple[str, Callable[[int], Json]]] = {
    "Alertmanager": ("alertmanager", partial(_alerts, 1)),
    "Alertmanager, 20 alerts": ("alertmanager", partial(_alerts, 20)),
    "GitHub": ("github", _failed_run),
    "JSON": ("json", lambda number: {"service": f"api-{number}", "status": "down"}),
}


async def measure(url: str, runs: int) -> Timings:
    common, port = {"secret": SECRET, "chat": "slack:C0", "max_tasks_per_hour": 1000}, free_port()
    hooks = {kind: common | {"kind": kind} for kind, _ in DELIVERIES.values()}
    timings: Timings = {}
    async with crew_on(url) as crew, aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        await crew.start(webhooks=hooks, webhook_listener={"port": port}, node={"worker": False})
        await soon(partial(_is_up, http))
        for label, (kind, payload) in DELIVERIES.items():
            series: tuple[Iterator[int], ...] = (itertools.count(), itertools.repeat(0))
            samples = [partial(_deliver, crew.db, http, kind, map(payload, numbers)) for numbers in series]
            timings[label] = [await typical(runs, sample) for sample in samples]
    return timings


async def _is_up(http: aiohttp.ClientSession) -> bool:
    with suppress(aiohttp.ClientConnectionError):
        async with http.get("/"):
            return True
    return False


async def _deliver(db: Database, http: aiohttp.ClientSession, kind: str, payloads: Iterator[Json]) -> float:
    # Or the samples would be a storm, in which an alert is only stored and gets no task.
    async with db.transaction() as tx:
        await key_values.drop(tx, f"webhook:{kind}:firings")
        await tx.run("UPDATE alerts SET task_id = 1 WHERE task_id = 0")
    body = orjson.dumps(next(payloads))
    signature = "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
    headers = {"Authorization": f"Bearer {SECRET}", "X-Hub-Signature-256": signature, "X-GitHub-Event": "workflow_run"}

    async def send() -> None:
        async with http.post(f"/webhooks/{kind}", data=body, headers=headers, raise_for_status=True) as response:
            await response.read()

    return await stopwatch(send())
