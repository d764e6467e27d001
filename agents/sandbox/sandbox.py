"""Shell commands under bubblewrap: one writable folder, and nothing else of the host's that matters."""

import asyncio
import json
import os
import resource
import shutil
import socket
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from agents.config.sandbox import SandboxSettings
from agents.sandbox import mounts, network, usage
from agents.sandbox.disk import DiskWatch
from agents.sandbox.folder import WORKSPACE, Folder
from agents.sandbox.process import KILLED_FIRST, MB, Outcome, Process, run_process
from router.failures import Refused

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
UNSANDBOXED_HINT = (
    "Or set `allow_unsandboxed = true` under [sandbox] to run commands on the host, each with an approval."
)


@dataclass(frozen=True, slots=True)
class Grants:
    """What one command may reach."""

    network: bool = False
    read_only: bool = False
    toolchain: Sequence[Path] = ()
    """Host paths to mount read-only. Their `bin` folders come first in `PATH`."""
    env: Mapping[str, str] = field(default_factory=dict)
    workdir: str = ""
    """Where the command starts, within the folder."""


class Sandbox:
    def __init__(self, settings: SandboxSettings, hidden: Sequence[Path]) -> None:
        self.settings = settings
        self._hidden = tuple(hidden)
        self._max_output = int(settings.max_output_mb * MB)
        self._bwrap = shutil.which("bwrap")
        self._system_paths = mounts.system_paths()
        self._probing = asyncio.Lock()
        self._probed = False
        self._problem: str | None = None

    async def problem(self) -> str | None:
        """Why no sandbox works on this system, and how to get one. None if it works."""
        async with self._probing:
            if not self._probed:
                cause = await self._probe()
                self._problem, self._probed = cause and f"{cause} {UNSANDBOXED_HINT}", True
        return self._problem

    async def run(self, command: str, folder: Path, grants: Grants = Grants(), timeout: float | None = None) -> Outcome:
        """Run `command` with bash. `timeout` can shorten the configured time limit, but not lengthen it."""
        problem = await self.problem()
        if problem and not self.settings.allow_unsandboxed:
            raise Refused(f"Commands are off, because there is no sandbox. {problem}")
        limit = self.settings.timeout_seconds
        timeout = limit if timeout is None else min(timeout, limit)
        folder = Folder(folder).ensure()
        if not problem:
            return await self._run_confined(command, folder, grants, timeout)
        env = _environment(grants, home=str(folder), path=os.environ.get("PATH", SYSTEM_PATH))
        return await run_process(
            ["bash", "-c", command], cwd=folder / grants.workdir, env=env, timeout=timeout, max_output=self._max_output
        )

    async def _probe(self) -> str | None:
        if sys.platform != "linux":
            return "The sandbox needs Linux. Run crewline in a Linux virtual machine, with bubblewrap installed."
        if self._bwrap is None:
            return "Install bubblewrap 0.8 or later: `apt install bubblewrap` or `dnf install bubblewrap`."
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcome = await self._run_confined("true", Path(folder), Grants(), timeout=60)
            except Refused as refusal:
                return _advice(str(refusal))
        return None if outcome.ok else _advice(outcome.describe())

    async def _run_confined(self, command: str, folder: Path, grants: Grants, timeout: float) -> Outcome:
        with await asyncio.to_thread(DiskWatch, folder, self.settings.min_free_disk_mb * MB) as disk:
            try:
                outcome = await self._run_watched(command, folder, grants, timeout, disk)
            finally:
                # A command can fill the disk and end, or be cancelled, between two checks.
                removed = await asyncio.to_thread(disk.clean_up)
        if disk.passed_limit:
            return replace(outcome, code=None, stopped=disk.passed_limit, note=f"{outcome.note} {removed}".strip())
        return outcome

    async def _run_watched(
        self, command: str, folder: Path, grants: Grants, timeout: float, disk: DiskWatch
    ) -> Outcome:
        options = await asyncio.to_thread(self._options, folder, grants)
        async with AsyncExitStack() as stack:
            info = stack.enter_context(_scratch_file(""))
            fds = [info.fileno()]
            resolver = {"resolv.conf": f"nameserver {network.NAMESERVER}\n"} if grants.network else {}
            for name, text in (ETC | resolver).items():
                fds.append(stack.enter_context(_scratch_file(text)).fileno())
                options += ["--perms", "0644", "--file", str(fds[-1]), f"/etc/{name}"]
            script = f'{self._ulimits()} && exec bash -c "$0"'
            if grants.network:
                gate, inner_gate = map(stack.enter_context, socket.socketpair())
                fds.append(fd := inner_gate.fileno())
                # The network can only be attached once the sandbox exists, and the command must wait for it.
                script = f"echo >&{fd} && read -ru {fd} && exec {fd}>&- && {script}"
            argv = [*KILLED_FIRST, str(self._bwrap), *options, "--info-fd", str(info.fileno()), "--remount-ro", "/"]
            argv += ["/bin/bash", "-c", script, command]
            # bubblewrap's own environment can be read from inside, so it gets none.
            process = await stack.enter_async_context(
                Process(argv, cwd=Path("/"), env={}, max_output=self._max_output, pass_fds=fds)
            )
            if grants.network:
                inner_gate.close()
                if await network.wait_until_ready(gate):
                    await stack.enter_async_context(network.connected(_sandbox_pid(info)))
                    gate.send(b"\n")
                gate.close()
            return await process.finish(
                timeout, lambda: asyncio.to_thread(usage.passed_limit, self.settings, disk, _sandbox_pid(info))
            )

    def _options(self, folder: Path, grants: Grants) -> list[str]:
        for path in grants.toolchain:
            mounts.check_toolchain(path)
        options = list(ISOLATION)
        for scratch in ("/tmp", "/dev/shm"):
            options += ["--size", str(self.settings.tmp_mb * MB), "--tmpfs", scratch]
        options += mounts.read_only_mounts([*self._system_paths, *grants.toolchain], self._hidden)
        options += ["--ro-bind" if grants.read_only else "--bind", str(folder), WORKSPACE]
        options += ["--remount-ro", "/dev", "--chdir", f"{WORKSPACE}/{grants.workdir}"]
        caches = {"XDG_CACHE_HOME": "/tmp/.cache"} if grants.read_only else {}
        for name, value in (caches | _environment(grants, home=WORKSPACE, path=SYSTEM_PATH)).items():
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
    return {"PATH": ":".join([*tools, path]), "HOME": home, "LANG": "C.UTF-8", "TERM": "dumb", **grants.env}


def _scratch_file(text: str) -> IO[bytes]:
    # In memory where possible, so that a command can still start, and clean up, when the disk is full.
    folder = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115 (the caller closes it)
    os.pwrite(file.fileno(), text.encode(), 0)
    return file


def _sandbox_pid(info: IO[bytes]) -> int:
    """The sandbox's pid, or 0 until bubblewrap has reported it."""
    try:
        return int(json.loads(os.pread(info.fileno(), 4096, 0))["child-pid"])
    except ValueError:
        return 0


def _advice(failure: str) -> str:
    if "Unknown option" in failure:
        fix = "Upgrade it to 0.8 or later."
    elif Path("/.dockerenv").exists() or Path("/run/.containerenv").exists():
        flags = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))
        fix = f"Start this container with `{flags}`."
    elif Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").exists():
        fix = "Add an AppArmor profile that grants `userns` to /usr/bin/bwrap."
    else:
        fix = "Allow user namespaces: `sysctl user.max_user_namespaces=15000`."
    return f"bubblewrap does not work here ({' '.join(failure.split())}). {fix}"
