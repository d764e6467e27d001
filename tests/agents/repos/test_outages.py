"""Trouble with a repository that is not the task's doing uses none of its attempts."""

from tests.standins.base import until
from tests.support.crew import ANN


async def test_a_task_waits_for_a_remote_that_is_down(crew, chat, make_origin, bubblewrap):
    away = (origin := make_origin(a="a")).rename(origin.with_name("away"))
    await crew.start(repos={"api": {"url": str(origin)}})
    chat.command(ANN, "/task repo:api TOK1")

    async def claimed_five_times():
        crew.advance(20)
        return (task := await crew.task(1)).epoch >= 15 or task.finished

    await until(claimed_five_times)
    assert not (await crew.task(1)).finished
    away.rename(origin)
    crew.advance(280)
    await chat.wait_for("DONE1")
    (notice,) = chat.showing("has to wait")
    assert "[repos.api]" in notice.text and (await crew.task(1)).attempts == 0


async def test_a_set_up_that_fails_at_first_leaves_the_task_all_its_attempts(
    crew, chat, make_origin, tmp_path, bubblewrap
):
    (tools := tmp_path / "tools").mkdir()
    repo = {"url": str(make_origin(a="a")), "toolchain": [str(tools)], "setup": f"test -e {tools}/compiler"}
    await crew.start(repos={"api": repo})
    chat.command(ANN, "/task repo:api TOK1")
    await until(lambda: crew.db.all("SELECT 1 FROM attempts"))
    (tools / "compiler").touch()
    crew.advance(20)
    await chat.wait_for("DONE1")
    assert (await crew.task(1)).failures == 0
