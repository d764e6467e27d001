import asyncio
import os
import shutil
import subprocess

import pytest

from agents.config.sandbox import SandboxSettings
from agents.sandbox import process
from agents.sandbox.process import MB, Outcome
from agents.sandbox.sandbox import Sandbox
from tests.standins.base import until
from tests.support.marks import need

FLOOR = 40
WAIT = "touch waiting; until test -e go; do sleep .05; done"


@pytest.fixture
def disk(tmp_path):
    """A real file system of 100 MB."""
    (path := tmp_path / "disk").mkdir()
    mounted = shutil.which("mount") and subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", path])
    need(mounted and mounted.returncode == 0, "A tmpfs, which only root can mount,")
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def run(bubblewrap, disk):
    sandbox = Sandbox(SandboxSettings(min_free_disk_mb=FLOOR, timeout_seconds=20), [])
    return lambda command, task="1": sandbox.run(command, disk / task)


@pytest.fixture
def at_once(monkeypatch):
    """Commands end before their first check. If `fallocate` is killed midway, tmpfs frees the space by itself."""
    monkeypatch.setattr(process, "WATCH_SECONDS", 20)


def free(disk):
    return shutil.disk_usage(disk).free / MB


def names(folder):
    return sorted(path.name for path in folder.iterdir())


async def waiting(run, disk, script):
    running = asyncio.create_task(run(script, "2"))
    await until((disk / "2/waiting").exists)
    return running


async def test_a_command_that_fills_the_disk_at_once_loses_its_largest_new_files(run, disk, at_once):
    await run("fallocate -l 45M old; sleep .05")
    outcome = await run("echo work > notes; fallocate -l 5M part; mkdir d; fallocate -l 40M d/big; chmod -w d")
    assert "disk limit" in outcome.stopped and "'d/big' (40.0 MB)" in outcome.describe()
    assert names(disk / "1") == ["d", "notes", "old", "part"] and free(disk) >= FLOOR


async def test_an_older_file_that_was_only_renamed_is_spared(run, disk, at_once):
    await run("fallocate -l 45M old; sleep .05")
    await run("mv old renamed; fallocate -l 40M big")
    assert names(disk / "1") == ["renamed"]


async def test_a_deleted_file_that_is_held_open_counts(run, disk):
    outcome = await run("exec 3> big; rm big; head -c 90M /dev/zero >&3; sleep 600")
    assert "disk limit" in outcome.stopped


@pytest.mark.parametrize("filling", ["fallocate -l 85M big", "exec 3> big; rm big; fallocate -l 85M /dev/fd/3"])
async def test_another_tasks_command_goes_on(run, disk, filling):
    innocent = await waiting(run, disk, f"fallocate -l 10M mine; {WAIT}")
    assert "disk limit" in (await run(f"{filling}; sleep 600")).stopped
    (disk / "2/go").touch()
    assert await innocent == Outcome(0, "") and "mine" in names(disk / "2")


async def test_a_command_is_not_blamed_for_what_something_else_wrote(run, disk):
    innocent = await waiting(run, disk, f"fallocate -l 10M mine; {WAIT}; sleep .5")
    (disk / "backup").write_bytes(bytes(70 * MB))
    (disk / "2/go").touch()
    assert await innocent == Outcome(0, "") and "mine" in names(disk / "2")


async def test_commands_that_fill_the_disk_together_do_not_escape(run, disk):
    await asyncio.gather(*(run("fallocate -l 30M big; sleep 1", task) for task in "123"))
    assert free(disk) >= FLOOR - 1


async def test_the_floor_does_not_drop_with_each_command(run, disk):
    (disk / "backup").write_bytes(bytes(65 * MB))
    for number in range(3):
        assert not (await run(f"fallocate -l 10M big{number}; sleep 1")).ok
    assert free(disk) == 35
    assert (await run("echo small > notes")).ok


async def test_a_cancelled_command_is_cleaned_up_too(run, disk):
    running = asyncio.create_task(run("fallocate -l 90M big; touch done; sleep 600"))
    await until((disk / "1/done").exists)
    running.cancel()
    await asyncio.wait([running])
    assert free(disk) >= FLOOR


async def test_the_bot_answers_on_a_full_disk_and_makes_its_reserve_again(disk, crew):
    await crew.start(store={"url": f"sqlite:///{disk}/crewline.db"})
    reserve = disk / "crewline.db-reserve"
    await until(lambda: reserve.exists() and reserve.stat().st_size)
    subprocess.run(["fallocate", "-l", str(shutil.disk_usage(disk).free - 65536), disk / "big"], check=True)
    await crew.ask("/run health")
    await crew.task(1, "completed")
    await until(lambda: not reserve.exists())
    (disk / "big").unlink()
    await until(reserve.exists)


async def test_an_older_file_is_spared_when_many_small_files_fill_the_disk(run, disk):
    await run("fallocate -l 45M results.db; sleep .05")
    outcome = await run(
        "chmod -R u+w .; echo >> results.db; mkdir m; for i in $(seq 40); do fallocate -l 900K m/$i; done"
    )
    assert "disk limit" in outcome.stopped and names(disk / "1") == ["m", "results.db"] and free(disk) >= FLOOR - 1


async def test_a_command_that_only_renamed_is_not_blamed_for_another_programs_writing(run, disk):
    await run("fallocate -l 45M data; sleep .05", "2")
    running = await waiting(run, disk, f"mv data data.bin; {WAIT}")
    (disk / "other-program").write_bytes(b"x" * 20 * MB)
    (disk / "2/go").touch()
    assert (await running).ok and "data.bin" in names(disk / "2")


async def test_a_small_file_that_grew_in_an_earlier_command_is_spared(run, disk, at_once):
    await run("mkdir d; touch d/results.db; sleep .05")
    await run("sleep .05")
    await run("fallocate -l 45M d/results.db; sleep .05")
    await run("echo >> d/results.db; fallocate -l 40M big")
    assert names(disk / "1") == ["d"] and names(disk / "1/d") == ["results.db"]


async def test_a_file_that_took_anothers_space_in_an_earlier_command_is_spared(run, disk, at_once):
    await run("mkdir d; fallocate -l 45M d/first; sleep .05")
    await run("rm d/first; fallocate -l 45M d/second; sleep .05")
    await run("chmod -R u+x d; fallocate -l 40M big")
    assert names(disk / "1") == ["d"] and names(disk / "1/d") == ["second"]


async def test_filling_an_older_empty_file_does_not_escape(run, disk):
    await run("mkdir d; touch d/log; sleep .05")
    await run("sleep .05")
    assert "disk limit" in (await run("fallocate -l 90M d/log")).stopped and free(disk) >= FLOOR


async def test_unchanged_directories_are_not_read_again(run, monkeypatch):
    await run("mkdir same changed; touch same/{1..20}; sleep .05")
    await run("touch changed/new; sleep .05")
    looked_at, lstat = [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda name, **where: looked_at.append(name) or lstat(name, **where))
    await run("true")
    assert "new" in looked_at and "20" not in looked_at
