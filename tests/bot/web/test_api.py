"""The JSON API, health checks and metrics."""

import asyncio
import json
import shutil
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from agents.runtime import heartbeat
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.marks import need, on_both_stores
from tests.support.ports import free_port
from tests.support.postgres import PostgresServer


async def call(script, method, path, body=None, key=None):
    response = await script.request(method, path, json=body, headers={} if key is None else {"Idempotency-Key": key})
    return response.status, json.loads(response.body)


@on_both_stores
async def test_a_job_posts_a_task_waits_for_it_and_fetches_its_file(dashboard, model):
    model.on("report", Call("write_file", path="r.txt", content="42"), Call("attach_file", path="r.txt"), "Attached.")
    await dashboard.start()
    script = dashboard.script()
    status, task = await call(script, "POST", "/api/tasks", {"text": "tag:x report\n now", "priority": "high"})
    assert (status, task["text"], task["priority"], task["tag"]) == (201, "tag:x report\n now", "high", None)
    _, task = await call(script, "GET", "/api/tasks/1?wait=60")
    assert (task["state"], task["result"], task["channel"]) == ("completed", "Attached.", "api")
    assert await script.page(task["files"][0]["path"]) == "42"
    _, found = await call(script, "GET", "/api/tasks?state=completed")
    assert ([task["id"] for task in found["tasks"]], found["next_page"]) == ([1], None)


@on_both_stores
async def test_a_key_posts_once_across_races_and_restarts_and_only_for_its_body(dashboard, crew):
    await dashboard.start(node={"worker": False})
    script, body = dashboard.script(), {"text": "build"}
    assert (await call(script, "POST", "/api/tasks", body | {"priority": "odd"}, "k"))[0] == 422
    answers = await asyncio.gather(*(call(script, "POST", "/api/tasks", body, "k") for _ in range(8)))
    assert sorted(status for status, _ in answers) == [200] * 7 + [201]
    await dashboard.start()
    script = dashboard.script()
    assert (await call(script, "POST", "/api/tasks", body, "k"))[1]["id"] == answers[0][1]["id"]
    status, conflict = await call(script, "POST", "/api/tasks", {"text": "other"}, "k")
    assert (status, "another body" in conflict["error"]) == (409, True)
    assert await crew.db.value("SELECT count(*) FROM tasks") == 1
    for command, expected in (("cancel", 200), ("cancel", 422), ("retry", 200)):
        assert (await call(script, "POST", f"/api/tasks/1/{command}"))[0] == expected
    assert (await call(script, "GET", "/api/tasks/1?wait=1"))[1]["state"] == "pending"


async def test_bad_requests_name_their_fault_and_post_nothing(dashboard, crew):
    await dashboard.start()
    script = dashboard.script()
    for body, status, why in (
        ('{"text": ', 400, "Invalid JSON"),
        ("[" * 100_000, 400, "Invalid JSON"),
        ('{"text": " "}', 400, "text:"),
        ('{"text": "x", "prio": "high"}', 400, "prio:"),
        ('{"text": "x", "tag": "a\\" to:\\"b"}', 400, "quotation"),
        ('{"text": "x", "after": [7]}', 422, "no task #7"),
        (json.dumps({"text": "x" * 100_001}), 422, "100,000"),
        ("x" * (3 << 20), 413, "size"),
    ):
        response = await script.request("POST", "/api/tasks", data=body)
        assert (response.status, why in json.loads(response.body)["error"]) == (status, True), response.body
    assert (await call(script, "POST", "/api/tasks", {"text": "x"}, ""))[0] == 400
    assert (await call(script, "GET", "/api/tasks/1"))[0] == 404
    assert await crew.db.value("SELECT count(*) FROM tasks") == 0


async def scrape(script):
    families = text_string_to_metric_families(await script.page("/metrics"))
    samples = [sample for family in families for sample in family.samples]
    return {" ".join((s.name.removeprefix("crewline_"), *s.labels.values())): s.value for s in samples}


@on_both_stores
@pytest.mark.parametrize("waits_for", ["its time", "an approval", "an answer", "another task", "a retry"])
async def test_a_ready_tasks_age_leaves_out_the_time_in_which_no_one_could_take_it(dashboard, crew, model, waits_for):
    model.on("ask first", Call("ask_person", question="Which one?"))
    undo = [{"name": "ask", "question": "Which one?"}, {"name": "undo", "agent": "undo it", "when": "failure"}]
    runbooks = {"gated": {"command": ["true"], "approval": True}, "undone": {"steps": undo}}
    post, number, state, *free = {
        "its time": ("/task at:30m later", 1, "scheduled"),
        "an approval": ("/run gated", 1, "waiting", "/approve 1"),
        "an answer": ("/task ask first", 1, "waiting", "/answer 1 this"),
        "another task": ("/run undone", 2, "waiting", "/cancel 2"),
        "a retry": ("/task ask first", 1, "waiting", "/cancel 1", "/retry 1"),
    }[waits_for]
    await dashboard.start(runbooks=runbooks)
    await crew.operator(post)
    await crew.task(number, state)
    await crew.operator("/pause")
    crew.advance(hours=1)
    for command in free:
        await crew.operator(command)
    async with crew.db.transaction() as tx:
        await heartbeat.wake_due(tx)
    crew.advance(100)
    found = await scrape(dashboard.script())
    assert found["tasks_ready"] == 1 and 100 <= found["tasks_ready_oldest_seconds"] < 900


@on_both_stores
async def test_metrics_describe_the_whole_service_and_have_a_token_of_their_own(dashboard, crew, chat):
    await dashboard.start({"metrics_token": "only-for-metrics"})
    chat.command(ANN, "/task one TOK1")
    await chat.wait_for("DONE1")
    chat.forbidden |= {chat.room(1), chat.dm_chat(ANN)}
    chat.mention(ANN, "hello TOK2", room=1)
    await until(lambda: crew.db.value("SELECT id FROM outbox WHERE state = 'dead'"))
    await crew.operator("/pause")
    await crew.operator("/task two")
    await crew.operator("/task after:2 three")
    await dashboard.start()
    crew.advance(100)
    script = dashboard.script("only-for-metrics")
    found = await scrape(script)
    expected = {"tasks pending": 2, "tasks_ready": 1, "tasks_ended_10m completed": 1, "dead_letters": 1, "paused": 1}
    assert {name: found[name] for name in expected} == expected
    assert found["tasks_ready_oldest_seconds"] >= 100
    assert found["spend_usd_all_time"] > (await crew.task(1)).cost > 0
    assert all(found[f"{name}_seconds 0.95"] > 0 for name in ("task_wait", "task_run", "delivery"))
    assert (await script.get("/api/tasks")).status == 401
    chat.faults.start("500")
    chat.mention(ANN, "!team")

    async def retrying():
        return (await scrape(script))["outbox_pending_retries slack"]

    await until(retrying)


async def test_promtool_has_no_complaint_about_the_metrics_with_or_without_recent_work(dashboard, crew, chat):
    need(shutil.which("promtool"), "promtool, of the package prometheus,")
    await dashboard.start()
    script = dashboard.script()
    idle = await script.page("/metrics")
    chat.command(ANN, "/task one TOK1")
    await chat.wait_for("DONE1")
    for metrics in (idle, await script.page("/metrics")):
        assert 'crewline_task_run_seconds{quantile="0.95"}' in metrics
        checked = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True)
        assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


async def becomes(visitor, status):
    async def answered():
        response = await visitor.get("/readyz")
        return response.status == status and json.loads(response.body)

    return await until(answered, 60)


async def test_readiness_follows_each_platforms_last_contact(dashboard, crew):
    await dashboard.start()
    visitor = dashboard.visitor()
    assert (await becomes(visitor, 200))["platforms"]["slack"]["ready"]
    await dashboard.start(node={"gateway": False})
    crew.advance(400)
    visitor = dashboard.visitor()
    body = await becomes(visitor, 503)
    assert body["platforms"]["slack"].pop("seconds_since_contact") >= 400
    assert body == {"ready": False, "database": True, "platforms": {"slack": {"ready": False}}, "model": True}
    assert (await visitor.get("/healthz")).status == 200


async def test_readiness_follows_the_database(dashboard, crew, postgres_server):
    with PostgresServer() as server:
        await dashboard.start(store={"url": await server.new_database()})
        visitor = dashboard.visitor()
        server.stop()
        assert (await becomes(visitor, 503))["database"] is False
        assert (await dashboard.script().get("/api/tasks")).status == 503
        assert (await visitor.get("/healthz")).status == 200
        server.start()
        await becomes(visitor, 200)
        await crew.stop()


async def test_the_webhook_listener_serves_nothing_of_the_dashboard(dashboard, chat):
    hook = {"kind": "json", "secret": "a-secret-of-some-length", "chat": f"slack:{chat.room(0)}", "task": "look"}
    await dashboard.start(webhooks={"ci": hook}, webhook_listener={"port": (port := free_port())})
    dashboard.url = f"http://127.0.0.1:{port}"
    script = dashboard.script()
    assert {(await script.get(path)).status for path in ("/", "/login", "/api/tasks", "/metrics")} <= {404, 405}
