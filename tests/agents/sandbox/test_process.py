import asyncio
import os

import psutil
import pytest
import uvloop

from agents.sandbox.process import Outcome, run_process
from router.failures import Refused
from tests.standins.base import until

TREE = "sleep 600 & a=$!; setsid sleep 600 & echo $$ $a $! > draft; mv draft pids; "


def shell(script, cwd, timeout=60, max_output=1 << 20, **more):
    env = {"PATH": os.defpath}
    return run_process(["bash", "-c", script], cwd=cwd, env=env, timeout=timeout, max_output=max_output, **more)


def living(folder):
    pids = {int(pid) for pid in (folder / "pids").read_text().split()}
    return [p for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != "zombie"]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_output_is_merged_input_is_closed_and_the_environment_is_exact(run, tmp_path):
    outcome = run(shell("cat; echo out; echo err >&2; exit 3", tmp_path))
    assert outcome == Outcome(3, "out\nerr\n")
    assert outcome.describe() == "out\nerr\n[exit code 3]"
    for env, shown in (({}, ""), ({"A": "b"}, "A=b\n")):
        outcome = run(run_process(["/usr/bin/env"], cwd=tmp_path, env=env, timeout=60, max_output=100))
        assert outcome.ok and outcome.describe() == shown


@pytest.mark.parametrize("script", ["sleep 600", "exec >&- 2>&-; sleep 600"])
async def test_a_slow_program_is_stopped(script, tmp_path):
    outcome = await shell(script, tmp_path, timeout=0.1)
    assert (outcome.code, outcome.describe()) == (None, "[stopped at the time limit of 0.1 s]")


@pytest.mark.parametrize("has_effects", [False, True])
async def test_a_flood_of_output_ends_the_whole_tree(tmp_path, has_effects, monkeypatch):
    monkeypatch.setattr("agents.sandbox.process.TIDYING_SECONDS", 0.2)
    outcome = await shell(TREE + "yes", tmp_path, max_output=1000, has_effects=has_effects)
    assert len(outcome.output) == 1000 and "output limit" in outcome.stopped and not outcome.ok
    assert not living(tmp_path)


async def test_output_exactly_at_the_limit_is_kept(tmp_path):
    assert await shell("yes | head -c 300000", tmp_path, max_output=300_000) == Outcome(0, "y\n" * 150_000)


async def test_cancelling_ends_the_whole_tree(tmp_path):
    running = asyncio.create_task(shell(TREE + "wait", tmp_path))
    await until((tmp_path / "pids").exists)
    assert len(living(tmp_path)) == 3
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not living(tmp_path)


@pytest.mark.parametrize("ending", ["cancelled", "timed out"])
@pytest.mark.parametrize("script", ["bash tool; true", "setsid --wait bash tool; true"])
async def test_a_program_with_effects_may_release_its_lock_after_its_shell_has_gone(tmp_path, ending, script):
    (tmp_path / "tool").write_text(
        "trap 'sleep 0.3; head -c 99999 /dev/zero; rm lock; exit' TERM; touch lock; sleep 600"
    )
    timeout = 60 if ending == "cancelled" else 2
    running = asyncio.create_task(shell(script, tmp_path, timeout=timeout, has_effects=True))
    await until((tmp_path / "lock").exists)
    if ending == "cancelled":
        running.cancel()
    await asyncio.wait([running])
    assert not (tmp_path / "lock").exists()


async def test_one_that_ignores_the_request_to_end_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.sandbox.process.TIDYING_SECONDS", 0.2)
    running = asyncio.create_task(shell("trap '' TERM; " + TREE + "wait", tmp_path, has_effects=True))
    await until((tmp_path / "pids").exists)
    running.cancel()
    await asyncio.wait([running])
    assert not living(tmp_path)


async def test_a_background_child_neither_delays_the_result_nor_stays(tmp_path):
    assert await shell("sleep 600 & echo $! > pids; echo done", tmp_path) == Outcome(0, "done\n")
    await until(lambda: not living(tmp_path))


@pytest.mark.parametrize(
    ("argv", "cause"),
    [(["/no/such"], "No such file"), (["/bin/echo", "a\0"], "null"), (["/bin/echo", "a" * 3_000_000], "too long")],
)
async def test_a_program_that_cannot_start_is_refused(argv, cause, tmp_path):
    with pytest.raises(Refused, match=cause):
        await run_process(argv, cwd=tmp_path, env={}, timeout=1, max_output=1)
