import pytest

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
