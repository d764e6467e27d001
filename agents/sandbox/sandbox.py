"""Shell commands under bubblewrap: one writable folder, and nothing else of the host's that matters."""

import asyncio
import json
import os
import resource
import shutil
import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

from agents.config.sandbox import SandboxSettings
from agents.sandbox import listeners, mounts, network, usage
from agents.sandbox.advice import advice
from agents.sandbox.disk import DiskWatch
from agents.sandbox.folder import WORKSPACE, Folder
from agents.sandbox.grants import WORKBENCH
from agents.sandbox.grants import Grants as Grants
from agents.sandbox.process import KILLED_FIRST, MB, OnOutput, Outcome, Process, run_process, scratch_file
from router.failures import Refused

NOTHING = Grants()
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
ETC = {
    "passwd": f"teammate:x:1000:1000::{WORKSPACE}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "teammate:x:1000:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "hosts: files dns\n",
}
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--die-with-parent"),
    *("--new-session", "--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--clearenv"),
    *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"),
)
PROGRAMS = (
    "git",
    "curl",
    "jq",
    "rg",
    "make",
    "gcc",
    "python3",
    "pip",
    "uv",
    "node",
    "npm",
    "go",
    "cargo",
    "java",
    "mvn",
)
"""Teammates are told which of these the sandbox has."""
UNSANDBOXED_HINT = (
    "Or set `allow_unsandboxed = true` under [sandbox] to run commands on the host, each with an approval."
)


class Sandbox:
    def __init__(self, settings: SandboxSettings, hidden: Sequence[Path]) -> None:
        self.settings = settings
        self._hidden = tuple(hidden)
        self._max_output = int(settings.max_output_mb * MB)
        self._bwrap = shutil.which("bwrap")
        self._system_paths = mounts.system_paths()
        self._probing = asyncio.Lock()
        self._probed = False
        self.found_problem: str | None = None
        """Like `installed` and `missing`, this is known once `problem` has been called."""
        self.installed: list[str] = []
        self.missing: list[str] = []

    async def problem(self) -> str | None:
        """Why no sandbox works on this system, and how to get one. None if it works."""
        async with self._probing:
            if not self._probed:
                cause = await self._probe()
                self.found_problem, self._probed = cause and f"{cause} {UNSANDBOXED_HINT}", True
        return self.found_problem

    async def run(
        self,
        command: str,
        folder: Path,
        grants: Grants = NOTHING,
        timeout: float | None = None,
        on_output: OnOutput | None = None,
    ) -> Outcome:
        """Run `command` with bash. `timeout` can shorten the configured time limit, but not lengthen it."""
        problem = await self.problem()
        if problem and not self.settings.allow_unsandboxed:
            raise Refused(f"Commands are off, because there is no sandbox. {problem}")
        limit = self.settings.timeout_seconds
        timeout = limit if timeout is None else min(timeout, limit)
        folder = Folder(folder).ensure()
        if not problem:
            return await self._run_confined(command, folder, grants, timeout, on_output)
        env = _environment(grants, home=str(folder), path=os.environ.get("PATH", SYSTEM_PATH))
        return await run_process(
            ["bash", "-c", command],
            cwd=folder / grants.workdir,
            env=env,
            timeout=timeout,
            max_output=self._max_output,
            on_output=on_output,
        )

    async def _probe(self) -> str | None:
        if sys.platform != "linux":
            return "The sandbox needs Linux. Run crewline in a Linux virtual machine, with bubblewrap installed."
        if self._bwrap is None:
            return "Install bubblewrap 0.8 or later: `apt install bubblewrap` or `dnf install bubblewrap`."
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcome = await self._run_confined(
                    f"type -P {' '.join(PROGRAMS)}; true", Path(folder), Grants(), timeout=60
                )
            except Refused as refusal:
                return advice(str(refusal))
        self.installed = [os.path.basename(path) for path in outcome.output.split()] if outcome.ok else []
        self.missing = [name for name in PROGRAMS if name not in self.installed]
        return None if outcome.ok else advice(outcome.describe())

    async def _run_confined(
        self, command: str, folder: Path, grants: Grants, timeout: float, on_output: OnOutput | None = None
    ) -> Outcome:
        with await asyncio.to_thread(DiskWatch, folder, self.settings.min_free_disk_mb * MB) as disk:
            try:
                outcome = await self._run_watched(command, folder, grants, timeout, disk, on_output)
            finally:
                # A command can fill the disk and end, or be cancelled, between two checks.
                removed = await asyncio.to_thread(disk.clean_up)
        if disk.passed_limit:
            outcome = replace(outcome, code=None, stopped=disk.passed_limit).noting(removed)
        return outcome.noting(grants.warning)

    async def _run_watched(
        self, command: str, folder: Path, grants: Grants, timeout: float, disk: DiskWatch, on_output: OnOutput | None
    ) -> Outcome:
        options = await asyncio.to_thread(self._options, folder, grants)
        async with AsyncExitStack() as stack:
            info = stack.enter_context(scratch_file())
            fds = [info.fileno()]
            for name, data in _etc_files(grants).items():
                fds.append(stack.enter_context(scratch_file(data)).fileno())
                options += ["--perms", "0644", "--file", str(fds[-1]), f"/etc/{name}"]
            script = f'{self._ulimits()} && exec bash -c "$0"'
            # Started first, so that Python starts while bubblewrap does.
            binder = await stack.enter_async_context(listeners.binder(grants.proxy.addresses)) if grants.proxy else None
            if grants.network or binder:
                gate, inner_gate = map(stack.enter_context, socket.socketpair())
                fds.append(fd := inner_gate.fileno())
                # The network can only be attached once the sandbox exists, and the command must wait for it.
                script = f"echo >&{fd} && read -ru {fd} && exec {fd}>&- && {script}"
            argv = [*KILLED_FIRST, str(self._bwrap), *options, "--info-fd", str(info.fileno()), "--remount-ro", "/"]
            argv += ["/bin/bash", "-c", script, command]
            # bubblewrap's own environment can be read from inside, so it gets none.
            process = await stack.enter_async_context(
                Process(argv, cwd=Path("/"), env={}, max_output=self._max_output, pass_fds=fds, on_output=on_output)
            )
            notes: Sequence[str] = ()
            if grants.network or binder:
                inner_gate.close()
                if await network.wait_until_ready(gate):
                    if binder and grants.proxy:
                        notes = await stack.enter_async_context(grants.proxy.serving(await binder(_sandbox_pid(info))))
                    else:
                        await stack.enter_async_context(network.connected(_sandbox_pid(info)))
                    gate.send(b"\n")
                gate.close()
            outcome = await process.finish(
                timeout, lambda: asyncio.to_thread(usage.passed_limit, self.settings, disk, _sandbox_pid(info))
            )
        return outcome.noting(*notes)

    def _options(self, folder: Path, grants: Grants) -> list[str]:
        for path in grants.toolchain:
            mounts.check_toolchain(path)
        options = list(ISOLATION)
        for scratch in ("/tmp", "/dev/shm"):
            options += ["--size", str(self.settings.tmp_mb * MB), "--tmpfs", scratch]
        options += mounts.read_only_mounts([*self._system_paths, *grants.toolchain], self._hidden)
        options += ["--ro-bind", str(grants.workbench), WORKBENCH] if grants.workbench else []
        options += ["--ro-bind" if grants.read_only else "--bind", str(folder), grants.home]
        options += ["--remount-ro", "/dev", "--chdir", f"{grants.home}/{grants.workdir}"]
        caches = {"XDG_CACHE_HOME": "/tmp/.cache"} if grants.read_only else {}
        proxy = dict(grants.proxy.env) if grants.proxy else {}
        for name, value in (caches | proxy | _environment(grants, home=grants.home, path=SYSTEM_PATH)).items():
            options += ["--setenv", name, value]
        return options

    def _ulimits(self) -> str:
        """Hard limits that apply between two usage checks. A lower limit on the host is kept.

        There is none for memory: `ulimit` counts reserved memory, and AddressSanitizer reserves terabytes.
        """
        settings = self.settings
        limits = (
            ("-c", resource.RLIMIT_CORE, 0, 1),
            ("-f", resource.RLIMIT_FSIZE, settings.max_file_mb * MB, 1024),
            ("-u", resource.RLIMIT_NPROC, 4 * settings.max_processes, 1),  # Counts threads.
        )
        words = ["ulimit"]
        for flag, kind, wanted, unit in limits:
            ceiling = resource.getrlimit(kind)[1]
            words += [flag, str((wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)) // unit)]
        return " ".join(words)


def _environment(grants: Grants, home: str, path: str) -> dict[str, str]:
    tools = [str(root if root.name == "bin" else root / "bin") for root in map(Path, grants.toolchain)]
    tools += [f"{WORKBENCH}/bin"] if grants.workbench or grants.home == WORKBENCH else []
    return {"PATH": ":".join([*tools, path]), "HOME": home, "LANG": "C.UTF-8", "TERM": "dumb", **grants.env}


def _etc_files(grants: Grants) -> dict[str, bytes]:
    resolver = {"resolv.conf": f"nameserver {network.NAMESERVER}\n"} if grants.network else {}
    files = {name: text.encode() for name, text in (ETC | resolver).items()}
    return files | dict(grants.proxy.etc_files if grants.proxy else {})


def _sandbox_pid(info: IO[bytes]) -> int:
    """The sandbox's pid, or 0 until bubblewrap has reported it."""
    try:
        return int(json.loads(os.pread(info.fileno(), 4096, 0))["child-pid"])
    except ValueError:
        return 0
