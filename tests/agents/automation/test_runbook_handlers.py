import asyncio
from dataclasses import replace

import pytest

from agents.board import stopping
from agents.team.claims import CLAIMS
from router.failures import LeaseLost
from tests.standins.base import until
from tests.support.crew import ANN
from tests.support.jobs import lines
from tests.support.marks import on_both_stores


def step(name, then="true", **more):
    return {"name": name, "command": ["sh", "-c", f"echo {name} >> ran; {then}"], **more}


async def run(crew, chat, folder, *steps):
    await crew.start(runbooks={"ship": {"cwd": str(folder), "steps": list(steps)}})
    chat.command(ANN, "/run ship")


@on_both_stores
@pytest.mark.parametrize("retried", [1, 3])
async def test_each_try_is_rolled_back_and_tidied_as_the_first_was(crew, chat, tmp_path, retried):
    steps = [step("deploy", "test -e mended"), step("rollback", when="failure"), step("tidy", when="always")]
    await run(crew, chat, tmp_path, step("test", effects=False), *steps)
    assert "#4 rollback" in (await chat.wait_for("#1 ship: failed")).text
    await crew.operator(f"/retry {retried}")
    await crew.task(1, "failed")
    (tmp_path / "mended").touch()
    await crew.operator(f"/retry {retried}")
    await crew.task(1, "completed")
    assert lines(tmp_path / "ran") == ["test", *["deploy", "rollback", "tidy"] * 2, "deploy", "tidy"]
    assert (await crew.task(4)).skip == "unneeded"


@pytest.mark.parametrize("when", ["failure", "always"])
@pytest.mark.parametrize("retried", [1, 3])
async def test_a_retry_does_not_take_what_was_undone_as_done(crew, chat, tmp_path, when, retried):
    await run(crew, chat, tmp_path, step("deploy"), step("smoke", "test -e old"), step("undo", "touch old", when=when))
    await crew.task(1, "failed")
    chat.command(ANN, f"/retry {retried}")
    await chat.wait_for("#4 undo has run, and may have undone #2 deploy")
    assert (await crew.task(1)).state == "failed" and lines(tmp_path / "ran") == ["deploy", "smoke", "undo"]


async def test_a_handler_without_effects_lets_a_retry_go_on(crew, chat, tmp_path):
    notify = step("notify", "touch mended", when="failure", effects=False)
    await run(crew, chat, tmp_path, step("deploy"), step("smoke", "test -e mended"), notify)
    await crew.task(1, "failed")
    await crew.operator("/retry 1")
    await crew.task(1, "completed")
    assert lines(tmp_path / "ran") == ["deploy", "smoke", "notify", "smoke"]


async def test_a_step_is_not_retried_beside_its_rollback(crew, chat, tmp_path):
    await run(crew, chat, tmp_path, step("deploy", "false"), step("rollback", "exec sleep 60", when="failure"))
    await until(lambda: "rollback" in lines(tmp_path / "ran"))
    chat.command(ANN, "/retry 2")
    await chat.wait_for("#3 rollback has not ended yet")
    assert (await crew.task(2)).state == "failed"


async def test_a_cancelled_run_names_what_it_left_out_and_each_can_be_run_alone(crew, chat, tmp_path):
    steps = [step("deploy", "exec sleep 60"), step("rollback", when="failure"), step("unlock", when="always")]
    await run(crew, chat, tmp_path, step("lock"), *steps)
    await until(lambda: "deploy" in lines(tmp_path / "ran"))
    chat.command(ANN, "/cancel 1")
    await chat.wait_for("these did not run: #4 rollback, #5 unlock")
    for number in (4, 5):
        chat.command(ANN, f"/retry {number}")
        await crew.task(number, "completed")
    assert (await crew.task(1, "failed")) and lines(tmp_path / "ran") == ["lock", "deploy", "rollback", "unlock"]


async def test_a_step_of_a_cancelled_run_is_not_retried_without_its_rollback(crew, chat, tmp_path):
    deploy = step("deploy", "test -e once && exit 1; touch once; exec sleep 60")
    await run(crew, chat, tmp_path, deploy, step("rollback", when="failure"))
    await until((tmp_path / "once").exists)
    await crew.operator("/cancel 1")
    chat.command(ANN, "/retry 2")
    await chat.wait_for("#3 rollback was cancelled, so it would not follow")
    await crew.operator("/retry 1")
    await crew.task(1, "failed")
    assert lines(tmp_path / "ran") == ["deploy", "deploy", "rollback"]


@on_both_stores
@pytest.mark.parametrize("commands", [["/cancel 4"], ["/cancel 1", "/retry 5"]])
async def test_what_never_started_is_not_rolled_back(crew, chat, tmp_path, commands):
    steps = [{"name": "go", "approval": "Deploy?"}, step("deploy"), step("rollback", when="failure")]
    await run(crew, chat, tmp_path, step("test", effects=False), *steps)
    await crew.task(3, "waiting")
    for command in commands:
        await crew.operator(command)
    await crew.quiet()
    assert (await crew.task(5)).skip == "unneeded" and lines(tmp_path / "ran") == ["test"]
    assert not any("did not run" in shown.text for shown in chat.shown)


@on_both_stores
@pytest.mark.parametrize("flaw", [{"secrets": ["NEVER_SET"]}, {"command": ["touch", "/srv/{steps.version}"]}])
async def test_a_command_that_was_refused_is_not_rolled_back(crew, chat, tmp_path, flaw):
    steps = [step("deploy") | flaw, step("rollback", when="failure"), step("tidy", when="always")]
    await run(crew, chat, tmp_path, step("version", effects=False), *steps)
    assert "Not run" in (await crew.task(1, "failed")).result
    assert lines(tmp_path / "ran") == ["version", "tidy"]


async def test_a_command_that_is_cancelled_as_it_waits_its_turn_is_not_rolled_back(crew, chat, tmp_path):
    deploy = step("deploy", "trap 'until test -e go; do sleep 0.05; done; exit' TERM; touch started; sleep 60 & wait")
    await run(crew, chat, tmp_path, deploy, step("rollback", when="failure"))
    await until((tmp_path / "started").exists)
    await crew.operator("/cancel 1")
    await crew.operator("/run ship")
    await crew.task(5, "in_progress")
    await crew.operator("/cancel 5")
    (tmp_path / "go").touch()
    await crew.task(4, "failed")
    assert lines(tmp_path / "ran") == ["deploy"]


async def test_one_try_is_rolled_back_once(crew, chat, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "x8Kq2mN4vB7cR1tY")
    await run(crew, chat, tmp_path, step("deploy", "false", secrets=["DEPLOY_TOKEN"]), step("rollback", when="failure"))
    await crew.task(1, "failed")
    monkeypatch.delenv("DEPLOY_TOKEN")
    await crew.operator("/retry 1")
    assert "Not run" in (await crew.task(1, "failed")).result
    assert lines(tmp_path / "ran") == ["deploy", "rollback"]


async def test_a_retry_that_never_starts_leaves_the_first_try_to_be_rolled_back(crew, chat, tmp_path):
    await run(crew, chat, tmp_path, step("deploy", "exec sleep 60"), step("rollback", when="failure"))
    await until(lambda: lines(tmp_path / "ran"))
    for command in ("/cancel 1", "/pause", "/retry 1", "/cancel 1", "/resume", "/retry 3"):
        await crew.operator(command)
    await crew.task(3, "completed")
    assert lines(tmp_path / "ran") == ["deploy", "rollback"]


async def test_a_rollback_that_failed_can_be_retried(crew, chat, tmp_path):
    await run(crew, chat, tmp_path, step("deploy", "false"), step("rollback", "test -e mended", when="failure"))
    await crew.task(1, "failed")
    (tmp_path / "mended").touch()
    await crew.operator("/retry 3")
    await crew.task(3, "completed")
    assert lines(tmp_path / "ran") == ["deploy", "rollback", "rollback"]


async def test_a_rollback_behind_an_approval_also_counts_as_undoing(crew, chat, tmp_path):
    ask = {"name": "ask", "approval": "Roll back?", "when": "failure"}
    await run(crew, chat, tmp_path, step("deploy"), step("smoke", "false"), ask, step("undo", after=["ask"]))
    await crew.task(4, "waiting")
    await crew.operator("/approve 4")
    await crew.task(1, "failed")
    chat.command(ANN, "/retry 1")
    await chat.wait_for("#5 undo has run, and may have undone #2 deploy")


async def test_a_rollback_of_two_steps_runs_whole_each_time(crew, chat, tmp_path):
    steps = [step("deploy", "false"), step("rollback", when="failure"), step("restart", after=["rollback"])]
    await run(crew, chat, tmp_path, *steps)
    await crew.task(1, "failed")
    await crew.operator("/retry 1")
    await crew.task(1, "failed")
    assert lines(tmp_path / "ran") == ["deploy", "rollback", "restart"] * 2


@on_both_stores
@pytest.mark.parametrize(
    ("commands", "next_step"),
    [(["/cancel 2"], "rollback"), (["/cancel 1", "/retry 1"], "deploy"), (["/cancel 1", "/run ship"], "deploy")],
)
async def test_nothing_starts_beside_a_command_that_is_tidying_up(crew, chat, tmp_path, commands, next_step):
    tidy = "until test -e go; do sleep 0.05; done; echo tidied >> ran; exit"
    deploy = step("deploy", f"test -e go && exit; trap '{tidy}' TERM; touch started; sleep 60 & wait")
    await run(crew, chat, tmp_path, deploy, step("rollback", when="failure"))
    await until((tmp_path / "started").exists)
    for command in commands:
        await crew.operator(command)
    for _ in range(5):  # Each check of the claims finds the command still running.
        crew.db.signals.fire([CLAIMS])
        await asyncio.sleep(0.1)
    (tmp_path / "go").touch()
    await until(lambda: len(lines(tmp_path / "ran")) > 2)
    assert lines(tmp_path / "ran") == ["deploy", "tidied", next_step]
    assert await crew.db.column(stopping.KEYS) == []


@on_both_stores
async def test_a_worker_of_an_earlier_try_cannot_say_that_a_later_one_has_tidied_up(crew, chat, tmp_path):
    deploy = step("deploy", "trap 'until test -e go; do sleep 0.05; done; exit' TERM; touch started; sleep 60 & wait")
    await run(crew, chat, tmp_path, deploy)
    await until((tmp_path / "started").exists)
    task = await crew.task(2)
    with pytest.raises(LeaseLost):
        async with stopping.after_the_others(crew.db, replace(task, epoch=task.epoch - 1)):
            await crew.operator("/cancel 2")
            raise LeaseLost("task 2")
    assert len(await crew.db.column(stopping.KEYS)) == 1
    (tmp_path / "go").touch()
