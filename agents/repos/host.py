"""Locking and removing the host's folders, and running git in a mirror."""

import asyncio
import fcntl
import os
import re
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from agents.sandbox.folder import Folder
from agents.sandbox.process import MB, Outcome, Process, run_process
from router.failures import Backoff, Refused

SECONDS = 1800
LOCK_RETRY = Backoff(0.005, 0.1)
INHERITED = re.compile(r"PATH|HOME|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO|(?i:(https?|all|no)_proxy)")
CONFIG = {
    "core.hooksPath": os.devnull,
    "core.attributesFile": os.devnull,
    "core.quotePath": "true",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}
# A few bytes of crafted objects can unfold into gigabytes.
UNTRUSTED_LIMITS = f"ulimit -d {2048 * 1024} 2>/dev/null; ulimit -t 120"


@asynccontextmanager
async def locked(folder: Path) -> AsyncIterator[None]:
    """Lock a folder against other coroutines and processes. The kernel releases the lock if its holder dies."""
    fd = os.open(Folder(folder).ensure(), os.O_RDONLY)
    try:
        for tries in count(1):
            with suppress(BlockingIOError):
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(LOCK_RETRY.delay(tries))
        yield
    finally:
        os.close(fd)


async def run(*argv: str | Path) -> Outcome:
    """Run one of the system's file commands."""
    env = {"PATH": os.environ.get("PATH", os.defpath)}
    return await run_process([*map(str, argv)], cwd=Path("/"), env=env, timeout=SECONDS, max_output=MB)


async def remove(*folders: Path) -> Outcome:
    """Commands leave read-only folders, and trees too deep for `shutil`. `chmod -R` and `rm` follow no links."""
    await run("chmod", "-R", "u+rwX", *folders)
    return await run("rm", "-rf", *folders)


class Git:
    """Git in one bare repository, with none of the host's git config."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path

    async def __call__(self, *args: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None) -> str:
        """Its output. Raises `Refused` if it fails."""
        outcome = await self.run(*args, stdin=stdin, stdout=stdout)
        if not outcome.ok:
            raise Refused(f"git {args[0]} failed for repository {self.name}:\n{outcome.describe()[-2000:]}")
        return outcome.output.strip()

    async def succeeds(self, *args: str) -> bool:
        return (await self.run(*args)).ok

    async def given(self, lines: str, *args: str, stdout: IO[bytes] | None = None) -> str:
        with tempfile.TemporaryFile() as stdin:
            os.pwrite(stdin.fileno(), lines.encode(), 0)
            return await self(*args, stdin=stdin, stdout=stdout)

    async def data(self, *args: str, max_bytes: int) -> bytes | None:
        """Its output as it is. None if it fails, or prints too much."""
        with tempfile.TemporaryFile() as file:
            limits = f"{UNTRUSTED_LIMITS}; ulimit -c 0 -f {max_bytes // 1024}"
            if not (await self.run(*args, stdout=file, limits=limits)).ok:
                return None
            file.seek(0)
            return await asyncio.to_thread(file.read)

    async def run(
        self,
        *args: str,
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
        limits: str = UNTRUSTED_LIMITS,
        seconds: float = SECONDS,
        max_output: int = 32 * MB,
        config: Mapping[str, str] = {},
        variables: Mapping[str, str] = {},
    ) -> Outcome:
        config = {**CONFIG, **config}
        env = {
            **{variable: value for variable, value in os.environ.items() if INHERITED.fullmatch(variable)},
            "GIT_DIR": str(self.path),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": str(len(config)),
            **{f"GIT_CONFIG_KEY_{n}": option for n, option in enumerate(config)},
            **{f"GIT_CONFIG_VALUE_{n}": value for n, value in enumerate(config.values())},
            **variables,
        }
        argv = ["bash", "-c", f'{limits}; exec git "$@"', "git", *args]
        async with Process(argv, cwd=Path("/"), env=env, max_output=max_output, stdin=stdin, stdout=stdout) as git:
            return await git.finish(seconds)
