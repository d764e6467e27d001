import asyncio
import json
import os
import shutil
import sys
import uuid
from pathlib import Path

import psutil
import pytest

from agents.config.sandbox import SandboxSettings
from agents.sandbox.process import Outcome, run_process
from agents.sandbox.sandbox import Grants, Sandbox
from router.failures import Refused
from tests.standins.base import until
from tests.support.crew import ROOT
from tests.support.marks import need

needs_network_tools = pytest.mark.skipif(
    os.environ.get("CI") != "true" and not shutil.which("slirp4netns"), reason="slirp4netns is not installed"
)


def limited(**limits):
    return Sandbox(SandboxSettings(**limits), [])


def named(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [""])[0] == marker]


async def test_only_the_folder_and_scratch_space_are_writable(sandbox, task):
    script = "pwd; whoami; for d in / /usr /etc /dev /proc/sys/kernel/hostname /dev/shm /tmp .; do"
    script += " test -w $d && echo $d; done; echo hi > a; grep CapEff /proc/self/status; ls /proc/self/fd"
    lines = (await sandbox.run(script, task)).describe().split()
    assert lines == ["/workspace", "teammate", "/dev/shm", "/tmp", ".", "CapEff:", "0" * 16, "0", "1", "2", "3"]
    outcome = await sandbox.run("cat a; echo no > a", task, Grants(read_only=True))
    assert outcome.output.startswith("hi\n") and "Read-only" in outcome.output


async def test_no_secret_other_task_or_host_process_is_in_sight(sandbox, task, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-secret")
    await sandbox.run("touch theirs", task.with_name("2"))
    script = f"env; cat /proc/*/environ; ls {task.with_name('2')} /etc/shadow /home; echo /proc/[0-9]*"
    output = (await sandbox.run(script, task, Grants(env={"MINE": "$(yes)"}))).output
    assert "MINE=$(yes)" in output and "xoxb" not in output and output.count("No such file") == 3
    assert output.endswith("/proc/1 /proc/2\n")


async def test_hidden_paths_stay_hidden_inside_a_toolchain(sandbox, tmp_path):
    tools = tmp_path / "tools"
    for name in ("bin/greet", "etc/crew.toml", "etc/public", "crew.db", "crew.db-wal", "tasks/2/theirs"):
        (tools / name).parent.mkdir(parents=True, exist_ok=True)
        (tools / name).write_text("echo hello")
    (tools / "bin/greet").chmod(0o755)
    (tools / "shortcut").symlink_to("etc/crew.toml")
    (link := tmp_path / "current").symlink_to(tools)
    hiding = Sandbox(
        SandboxSettings(), [link / "etc/crew.toml", tools / "crew.db", tools / "tasks", Path("/usr/bin/yes")]
    )
    script = f"greet; cd {link}; find -L . -type f | sort; test -w bin/greet || test -e /bin/yes || echo fine"
    outcome = await hiding.run(script, tools / "tasks/1", Grants(toolchain=[link]))
    assert outcome.describe().split() == ["hello", "./bin/greet", "./etc/public", "fine"]


@pytest.mark.parametrize("path", ["/", "/etc", "/no/such"])
async def test_an_unusable_toolchain_is_refused(sandbox, task, path):
    with pytest.raises(Refused, match="`toolchain`"):
        await sandbox.run("true", task, Grants(toolchain=[Path(path)]))


@pytest.mark.parametrize(
    ("limits", "script", "cause"),
    [
        ({"timeout_seconds": 0.2}, "sleep 600", "stopped at the time limit of 0.2 s"),
        ({"max_output_mb": 0.01}, "yes", "stopped at the output limit"),
        ({"max_processes": 16}, "for i in {1..20}; do sleep 600 & done; wait", "stopped at the limit of 16 processes"),
        (
            {"memory_mb": 64},
            "for i in 1 2 3; do dd if=/dev/zero bs=30M count=1 | sleep 600 & done; wait",
            "stopped at the memory limit of 64 MB",
        ),
        ({"memory_mb": 64}, "dd if=/dev/zero bs=200M count=1 | sleep 600", "stopped at the memory limit of 64 MB"),
        ({"max_file_mb": 1}, "head -c 2M /dev/zero > big; exit", "File size limit exceeded"),
        ({"tmp_mb": 1}, "head -c 2M /dev/zero > /tmp/big", "No space left"),
        ({"min_free_disk_mb": 1 << 40}, "while head -c 20M /dev/zero >> big; do sleep .3; done", "the disk limit"),
    ],
)
async def test_limits_hold(sandbox, task, limits, script, cause):
    outcome = await limited(**limits).run(script, task, timeout=60)
    assert not outcome.ok and cause in outcome.describe()


async def test_commands_run_on_a_python_without_memfd_create(bubblewrap, task, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert await limited().run("whoami", task) == Outcome(0, "teammate\n")


async def test_maven_runs_without_the_hosts_settings(sandbox, task):
    need(Path("/etc/maven/settings.xml").exists(), "Debian's Maven")
    outcome = await sandbox.run("mvn --version && test ! -e /etc/maven/settings.xml", task)
    assert outcome.ok and "Apache Maven" in outcome.output, outcome.describe()


async def test_a_program_built_with_address_sanitizer_runs(sandbox, task):
    need(shutil.which("gcc"), "gcc")
    outcome = await sandbox.run("echo 'int main() {}' | gcc -fsanitize=address -xc - && ./a.out", task)
    assert outcome.ok, outcome.describe()


async def test_the_kernel_kills_a_command_before_the_service_when_memory_runs_out(sandbox, task):
    assert await sandbox.run("cat /proc/self/oom_score_adj", task) == Outcome(0, "1000\n")


async def test_cancelling_kills_detached_processes_too(sandbox, task):
    marker = uuid.uuid4().hex
    running = asyncio.create_task(sandbox.run(f"(setsid bash -c 'exec -a {marker} sleep 600' &); sleep 600", task))
    await until(lambda: named(marker))
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not named(marker)


async def test_a_sandbox_dies_with_the_bot(sandbox, task):
    marker = uuid.uuid4().hex
    program = (
        "import asyncio, pathlib, sys; from agents.sandbox.sandbox import *;"
        "asyncio.run(Sandbox(SandboxSettings(), []).run(sys.argv[1], pathlib.Path(sys.argv[2])))"
    )
    bot = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, f"exec -a {marker} sleep 600", task, cwd=ROOT
    )
    try:
        await until(lambda: named(marker))
    finally:
        bot.kill()
        await bot.wait()
    await until(lambda: not named(marker))


@needs_network_tools
async def test_the_hosts_loopback_is_out_of_reach_even_with_a_network(sandbox, task):
    callers = []
    async with await asyncio.start_server(lambda _, writer: callers.append(writer.close()), "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        script = f"grep -c tap0 /proc/net/dev; ls /etc/ssl/certs >/dev/null && echo > /dev/tcp/127.0.0.1/{port}"
        outcome = await sandbox.run(script, task, Grants(network=True))
    assert outcome.output.startswith("1\n") and "refused" in outcome.output and not callers


@needs_network_tools
async def test_a_network_reaches_the_world_by_name_and_nothing_local(sandbox, tmp_path):
    argv = ["unshare", "-rnm", sys.executable, "-m", "tests.agents.sandbox.private_network", str(tmp_path)]
    env = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    outcome = await run_process(argv, cwd=ROOT, env=env, timeout=120, max_output=1 << 20)
    assert outcome.ok, outcome.describe()
    assert json.loads(outcome.output) == {"with": ["192.0.2.7", "world.test"], "without": []}


async def test_without_a_sandbox_commands_are_off_unless_the_operator_allows_them(task, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        strict, lax = limited(), limited(allow_unsandboxed=True)
    with pytest.raises(Refused, match=r"bubblewrap.*allow_unsandboxed"):
        await strict.run("true", task)
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-secret")
    assert await lax.run("echo $PWD$SLACK_BOT_TOKEN", task) == Outcome(0, f"{task}\n")


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is only tried on Linux")
async def test_a_broken_bubblewrap_is_tried_once_and_explained(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho >> {tmp_path}/tries; echo bwrap: Unknown option --size; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    broken = limited()
    for problem in await asyncio.gather(broken.problem(), broken.problem()):
        assert "Unknown option --size" in problem and "Upgrade" in problem
    assert (tmp_path / "tries").read_text() == "\n"
