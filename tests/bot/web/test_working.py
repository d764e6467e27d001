"""Replying to a task, attaching files, and watching a command."""

import io
import re

import aiohttp
from PIL import Image

from agents.board import posting
from agents.board.posting import Poster, TaskDraft
from agents.reports import live_output
from bot.web import guard
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN, VIEWER
from tests.support.marks import on_both_stores
from tests.support.ports import free_port


def png():
    Image.new("RGB", (40, 30), "teal").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


async def post_with(visitor, files, **fields):
    form = aiohttp.FormData({"csrf": await visitor.csrf(), "text": "look at these", **fields})
    for name, media_type, data in files:
        form.add_field("files", io.BytesIO(data), filename=name, content_type=media_type)
    return await visitor.request("POST", "/do/task", data=form)


@on_both_stores
async def test_a_reply_steers_and_then_continues_a_task_once_and_its_thread_is_told(dashboard, crew, chat, model, gate):
    await dashboard.start()
    chat.command(ADMIN, "/task slow work")
    await until(lambda: model.calls)
    ann = await dashboard.person(ANN)
    for _ in range(2):
        assert (await ann.do("reply", target="1", text="use staging", key="first")).status == 200
    assert (await ann.do("reply", target="1", text="use staging, not live", key="first")).status == 409
    gate.set()
    assert f"slack:{chat.user(ANN)}" in (await crew.task(1, "completed")).actors
    await ann.do("reply", target="1", text="and now TOK7", key="second")
    answer = await chat.wait_for("DONE7")
    (told,) = chat.showing("use staging")
    assert "Person 1 wrote to #1 in the dashboard" in told.text and told.thread == answer.thread != ""
    assert (await ann.reads("/tasks/1")).count("Person 1 wrote") == 2
    assert await crew.db.column("SELECT action FROM audit WHERE task_id = 1 ORDER BY id") == [
        "asked",
        "steered",
        "continued",
    ]


async def test_a_groups_task_takes_replies_only_from_those_who_signed_in_from_that_group(dashboard, crew, chat):
    await dashboard.start()
    for number, room in enumerate((0, None), 1):
        chat.command(ANN, "/task work", room=room)
        await crew.task(number, "completed")
    ann = await dashboard.person(ANN, room=1)
    page = await ann.page("/tasks/1")
    assert "/do/reply" not in page and "send /web in its chat" in page
    assert [(await ann.do("reply", target=number, text="read me the notes")).status for number in "12"] == [422, 200]
    assert await crew.db.column("SELECT task_id FROM audit WHERE action = 'continued'") == [2]


async def test_a_reply_to_a_read_only_diagnosis_posts_a_task_in_its_thread_with_the_findings(dashboard, crew, chat):
    hook = {"kind": "json", "secret": "a-secret-of-some-length", "chat": f"slack:{chat.room(0)}", "task": "look TOK1"}
    await dashboard.start(webhooks={"ci": hook}, webhook_listener={"port": free_port()})
    access = crew.config.access()
    machine = "webhook:ci"
    origin = access.configured_origin(machine, hook["chat"], "")
    async with crew.db.transaction() as tx:
        await posting.post(tx, access, Poster(origin, [machine]), TaskDraft(hook["task"]))
    diagnosis, ann = await chat.wait_for("DONE1"), await dashboard.person(ANN)
    assert "a new one takes its findings" in await ann.reads("/tasks/1")
    await ann.do("reply", target="1", text="now fix it TOK2")
    assert (await chat.wait_for("DONE2")).thread == diagnosis.thread != ""
    task = await crew.task(2)
    assert (task.requester, task.space) == (f"slack:{chat.user(ANN)}", origin.space) and "DONE1" in task.work.evidence


async def test_a_reply_is_neither_offered_nor_taken_where_the_thread_would_refuse_it(
    dashboard, crew, chat, model, gate
):
    model.on("pick", Call("ask_person", question="Which?"))
    runbooks = {"notes": {"role": "admin", "steps": [{"name": "write", "agent": "slow work"}]}}
    await dashboard.start(runbooks=runbooks)
    chat.command(ADMIN, "/run notes")
    await crew.task(2, "in_progress")
    chat.command(ANN, "/task pick")
    await crew.task(3, "waiting")
    await chat.wait_for("Which?")
    ann, ben, viewer = await dashboard.person(ANN), await dashboard.person(BEN, room=1), await dashboard.person(VIEWER)
    for visitor, number, why in (
        (ann, 1, "Only an admin can steer"),
        (ann, 3, "has a question"),
        (viewer, 2, "Only a member"),
        (ben, 2, "no task #2"),
    ):
        assert "/do/reply" not in (await visitor.get(f"/tasks/{number}")).body
        response = await visitor.do("reply", target=str(number), text="change course")
        assert (response.status, why in response.body) == (422, True), response.body
    assert await crew.db.value("SELECT count(*) FROM inbox WHERE content = 'change course'") == 0
    assert "/do/reply" in await (await dashboard.person(ADMIN)).page("/tasks/1")


@on_both_stores
async def test_attached_files_reach_the_teammate_and_only_a_real_picture_is_shown(dashboard, crew, model):
    model.on("look at these", Call("read_file", path="inputs/1/notes.txt"), lambda request: request.result)
    await dashboard.start()
    ann, large = await dashboard.person(ANN), b"x" * (3 << 20)
    files = [("notes.txt", "text/plain", b"forty-two"), ("a.png", "image/png", png())]
    files += [("b.png", "image/png", b"<svg onload='1'/>"), ("big.bin", "application/octet-stream", large)]
    assert (await post_with(ann, files)).status == 200
    assert "forty-two" in (await crew.task(1, "completed")).result
    real, false = re.findall(r'<img src="(/tasks[^"]*)"', await ann.page("/tasks/1"))
    async with ann.http.get(real) as response:
        assert (response.content_type, await response.read()) == ("image/png", png())
    assert (await ann.get(false)).status == 415


async def test_a_form_that_is_refused_or_repeated_posts_and_stores_nothing_more(dashboard, crew, monkeypatch):
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", 100_000)
    await dashboard.start(teammates={"ada": {}})
    ann, note = await dashboard.person(ANN), ("a.txt", "text/plain", b"a")
    for files, fields, status, why in (
        ([note] * 21, {}, 422, "20 files"),
        ([("a.bin", "text/plain", b"a" * 100_001)], {}, 413, "25 MB together"),
        ([note], {"to": "ada", "tag": "db"}, 422, "not both"),
        ([note], {"at": "whenever"}, 422, "whenever"),
        ([note], {"at": "Now"}, 200, "Posted #1"),
        ([note], {"at": "Now"}, 200, "Posted #1"),
        ([note], {"text": "something else"}, 409, "posted #1 before"),
    ):
        response = await post_with(ann, files, key="one-draft", **fields)
        assert (response.status, why in response.body) == (status, True), response.body
    assert [await crew.db.value(f"SELECT count(*) FROM {table}") for table in ("tasks", "files")] == [1, 1]


@on_both_stores
async def test_a_running_commands_last_lines_are_shown_without_its_secrets(dashboard, crew, tmp_path, monkeypatch):
    monkeypatch.setattr(live_output, "SAVE_SECONDS", 0.02)
    monkeypatch.setenv("DEPLOY_KEY", "hunter2")
    script = tmp_path / "build.sh"
    script.write_text(
        f"echo key $DEPLOY_KEY; printf '10%%\\r90%%\\nhunt'; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    )
    await dashboard.start(runbooks={"build": {"command": ["sh", str(script)], "secrets": ["DEPLOY_KEY"]}})
    await crew.operator("/run build")
    operator = await dashboard.operator()

    async def shown():
        return re.search(r'"Latest output"><pre>([^<]*90%[^<]*)', await operator.page("/tasks/1"))

    assert (await until(shown))[1] == "key [redacted]\n90%"
    (tmp_path / "go").touch()
    await crew.task(1, "completed")
    assert not await shown() and not await crew.db.all("SELECT 1 FROM live_output")


def test_no_part_of_a_secret_is_shown_while_it_is_half_printed_or_once_it_is_cut():
    key = "{\n  first-line-of-the-key\n  second-line-of-the-key\n}"
    assert live_output.last_lines(b"{\n  first-line-of-the-key\n  sec", [key]) == "{\n  [redacted]"
    # A progress bar takes many bytes and little room, so the start of what is kept is on the page.
    output = b"hunter2-and-more\n" + b"\r50%" * (live_output.KEPT_BYTES // 4 - 3) + b"\n"
    assert live_output.last_lines(output[-live_output.KEPT_BYTES :], ["hunter2-and-more"]) == "\n50%"


async def test_a_teammates_command_shows_its_output_while_it_runs(dashboard, crew, model, bubblewrap, monkeypatch):
    monkeypatch.setattr(live_output, "SAVE_SECONDS", 0.02)
    model.on("build", Call("bash", command="echo step $((40 + 2)); sleep 600"))
    await dashboard.start()
    await crew.operator("/task build")
    operator = await dashboard.operator()

    async def shown():
        return "Latest output step 42" in await operator.reads("/tasks/1")

    await until(shown)
    await crew.operator("/cancel 1")
    assert not await shown()
