"""A task completes only once its checks pass."""

import shutil

import pytest

from agents.sandbox.sandbox import Sandbox
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN
from tests.support.jobs import asked, place, sent_file
from tests.support.marks import need

CHECK = "test -f done || { echo done is missing; exit 1; }"
MEND = Call("write_file", path="done", content="yes")


@pytest.fixture
def no_sandbox(monkeypatch):
    async def probe(_):
        return "Install bubblewrap."

    monkeypatch.setattr(Sandbox, "_probe", probe)


@pytest.mark.parametrize("named_by", ["teammate", "repository", "step"])
async def test_a_failed_check_goes_back_to_the_teammate(crew, chat, model, make_origin, bubblewrap, named_by):
    tables, command = {
        "teammate": ({"teammates": {"ada": {"check": CHECK}}}, "/task do it"),
        "repository": ({"repos": {"api": {"url": str(make_origin(a="a")), "check": CHECK}}}, "/task repo:api do it"),
        "step": ({"runbooks": {"job": {"steps": [{"name": "work", "agent": "do it", "check": CHECK}]}}}, "/run job"),
    }[named_by]
    model.on("do it", Call("write_file", path="half", content="way"), "Too early.")
    model.on("done is missing\n[exit code 1]", MEND, "Really finished.")
    await crew.start(**tables)
    chat.command(ANN, command)
    assert f"Checked: {CHECK} passed." in (await chat.wait_for("Really finished.")).text
    assert not chat.showing("Too early.")


async def test_a_check_that_keeps_failing_ends_the_task_and_keeps_its_work(crew, chat, model, make_origin, bubblewrap):
    model.on("do it", Call("write_file", path="half", content="way\n"), "My best guess.")
    model.on("try this", MEND, "Finished.")
    await crew.start(repos={"api": {"url": str(make_origin(a="a")), "check": CHECK}})
    chat.command(ANN, "/task repo:api do it")
    failure = await chat.wait_for("Not done after 3 tries.")
    assert "done is missing" in failure.text and "My best guess." in failure.text
    assert b"+way" in await sent_file(chat, ".patch")
    assert ((await crew.task(1)).state, model.calls) == ("failed", 4)
    assert "after 2 more failed checks" in model.requests[2].text and "after 1 more" in model.requests[3].text
    chat.reply(ANN, "try this", failure, mention=True)
    assert "2 files changed" in (await chat.wait_for("Finished.")).text


async def test_work_that_cannot_be_committed_goes_back_to_the_teammate(crew, chat, model, make_origin, bubblewrap):
    stray = "echo b > a; git commit -qam Change; git checkout -q --detach HEAD~"
    model.on("do it", Call("bash", command=stray), "Too early.")
    model.on("Switch back", Call("bash", command="git checkout -q -"), "Finished.")
    await crew.start(repos={"api": {"url": str(make_origin(a="a"))}})
    chat.command(ANN, "/task repo:api do it")
    assert "1 file changed" in (await chat.wait_for("Finished.")).text
    assert (await crew.task(1)).attempts == 0


async def test_a_quiet_run_stays_quiet_when_its_check_passes(crew, chat, model, bubblewrap):
    model.on("look around", "NOTHING_TO_REPORT")
    watch = {"when": "0 * * * *", "chat": place(chat), "task": "look around", "quiet": True}
    await crew.start(teammates={"ada": {"check": "true"}}, schedules={"watch": watch})
    crew.advance(hours=1)
    await crew.task(1, "completed")
    await crew.quiet()
    assert chat.shown == []


@pytest.mark.parametrize(
    ("network", "role", "expected"),
    [(False, "member", "closed"), (True, "member", "open"), (True, "viewer", "closed")],
)
async def test_only_a_members_run_gets_a_repositorys_network_and_its_check(
    crew, chat, model, make_origin, bubblewrap, network, role, expected
):
    need(shutil.which("slirp4netns"), "slirp4netns")
    look = Call("bash", command="touch new 2>/dev/null; grep -q tap0 /proc/net/dev && echo open || echo closed")
    model.on("look around", look, lambda request: f"It is {request.result}")
    repo = {"url": str(make_origin(a="a")), "network": network, "check": "true"}
    watch = {"when": "0 * * * *", "chat": place(chat), "task": "look around", "repo": "api", "role": role}
    await crew.start(repos={"api": repo}, schedules={"watch": watch})
    crew.advance(hours=1)
    answer = await chat.wait_for(f"It is {expected}")
    assert ("Checked" in answer.text) == (role == "member")


async def test_without_a_sandbox_checked_work_fails_before_anything_is_spent(crew, chat, model, no_sandbox):
    await crew.start(teammates={"ada": {"check": CHECK}})
    chat.command(ANN, "/task do it")

    async def failed():
        crew.advance(1)
        return (await crew.task(1)).state == "failed"

    await until(failed)
    await chat.wait_for("needs a sandbox. Install bubblewrap.")
    assert model.calls == 0


@pytest.mark.parametrize(("button", "state"), [("Approve", "completed"), ("Deny", "failed")])
async def test_a_check_runs_on_the_host_only_once_approved(crew, chat, model, tmp_path, no_sandbox, button, state):
    model.on("do it", "Finished.")
    await crew.start(teammates={"ada": {"check": f"touch {tmp_path}/ran"}}, sandbox={"allow_unsandboxed": True})
    chat.command(ANN, "/task do it")
    request = await asked(chat, "with no sandbox")
    assert not (tmp_path / "ran").exists()
    chat.press(ADMIN, request, button)
    await crew.task(1, state)
    await chat.wait_for("Finished.")
    assert ((tmp_path / "ran").exists(), model.calls) == (button == "Approve", 1)


async def test_a_question_is_answered_although_the_repositorys_check_fails(crew, chat, model, make_origin, bubblewrap):
    model.on("what is in a", Call("read_file", path="a"), "It holds an a.")
    await crew.start(repos={"api": {"url": str(make_origin(a="a")), "check": CHECK}})
    chat.command(ANN, "/task repo:api what is in a")
    answer = await chat.wait_for("It holds an a.")
    assert ((await crew.task(1)).state, model.calls, "Checked" in answer.text) == ("completed", 2, False)


async def test_files_that_running_the_tests_leaves_behind_are_no_change(crew, chat, model, make_origin, bubblewrap):
    check = "date > report.xml; false"
    model.on("why is it red", Call("bash", command=f"mkdir __pycache__; touch __pycache__/a.pyc; {check}"), "A typo.")
    await crew.start(repos={"api": {"url": str(make_origin(a="a")), "check": check}})
    chat.command(ANN, "/task repo:api why is it red")
    assert "No file in the repository was changed." in (await chat.wait_for("A typo.")).text
    assert ((await crew.task(1)).state, model.calls) == ("completed", 2)


@pytest.mark.parametrize("broken_before", [True, False])
async def test_a_part_of_a_plan_is_sent_back_only_if_the_base_passes(
    crew, chat, model, make_origin, bubblewrap, broken_before
):
    tasks = [
        {"key": "a", "repo": "api", "text": "first half"},
        {"key": "b", "repo": "api", "text": "second half", "after": ["a"]},
    ]
    model.on("split it", Call("post_plan", title="Both", tasks=tasks), agent="lead")
    model.on("#2, posted", Call("write_file", path="a", content="bad"), "Part done.", agent="teammate")
    await crew.start(
        repos={"api": {"url": str(make_origin(a="bad?" if broken_before else "a")), "check": "! grep bad a"}}
    )
    chat.mention(ANN, "split it")
    if broken_before:
        assert "**Not verified:** `! grep bad a` fails" in (await crew.task(2, "completed")).result
        assert len(model.asked("#2, posted", "teammate")) == 2
        assert "It fails without this change too, on main" in (await crew.task(3, "failed")).result
    else:
        assert "without this change" not in (await crew.task(2, "failed")).result


async def test_read_only_work_is_told_nothing_of_commits(crew, chat, model, make_origin, bubblewrap):
    watch = {"when": "0 * * * *", "chat": place(chat), "task": "TOK1", "repo": "api", "role": "viewer"}
    await crew.start(repos={"api": {"url": str(make_origin(a="a"))}}, schedules={"watch": watch})
    crew.advance(hours=1)
    assert (await crew.task(1, "completed")).result == "DONE1"
    assert "is checked out" in model.requests[0].text and "committed for you" not in model.requests[0].text
