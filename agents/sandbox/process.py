"""Running a program to its end, within limits."""

import asyncio
import errno
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self

from agents.sandbox import killing
from router.failures import Refused
from router.text.decoding import decode
from router.text.large import off_the_loop

MB = 1 << 20
WATCH_SECONDS = 0.2
TIDYING_SECONDS = 10
LAST_OUTPUT_SECONDS = 0.5
KILLED_FIRST = ("/bin/sh", "-c", '{ echo 1000 > /proc/self/oom_score_adj; } 2>/dev/null; exec "$@"', "sh")
"""Put before a command line, so that Linux kills that program, and not the service, when memory runs out."""
DISCARD_INPUT = ("/bin/sh", "-c", "exec 3<&0 >/dev/null 2>&1; cat <&3 &")
"""Returns at once, and goes on reading in the background."""
PYTHON_VARIABLES = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
"""What a child that runs this same Python may need of our environment."""

Watch = Callable[[], Awaitable[str]]
"""Checks a running program, and returns the limit that it has exceeded, if any."""
OnOutput = Callable[[bytes], None]
"""Is given each piece of a program's output as it comes, unredacted. It must not block."""


@dataclass(frozen=True, slots=True)
class Outcome:
    code: int | None
    """None if a limit ended it; negative if a signal did."""
    output: str
    stopped: str = ""
    """The limit that ended it, such as `the time limit of 600 s`."""
    note: str = ""
    """What else the reader must know, such as that the output is not UTF-8."""

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.stopped

    def noting(self, *notes: str) -> Self:
        return replace(self, note=" ".join(filter(None, (self.note, *notes))))

    def describe(self) -> str:
        endings = [self.note] if self.note else []
        if not self.ok:
            endings.append(f"stopped at {self.stopped}" if self.stopped else f"exit code {self.code}")
        if not endings:
            return self.output
        return "\n".join([self.output.rstrip(), *(f"[{ending}]" for ending in endings)]).lstrip("\n")


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    max_output: int,
    on_output: OnOutput | None = None,
    has_effects: bool = False,
) -> Outcome:
    """`max_output` is in bytes. Raises Refused if the program cannot be started.

    One that `has_effects` may start a service in the background, and gets time to tidy up if it is stopped.
    """
    async with Process(argv, cwd=cwd, env=env, max_output=max_output, on_output=on_output) as process:
        process.tidying_seconds = TIDYING_SECONDS * has_effects
        outcome = await process.finish(timeout, last_output_seconds=LAST_OUTPUT_SECONDS)
        if has_effects and not outcome.stopped:
            process.spare_children()
        return outcome


class Process:
    """A program in a session of its own. Leaving the `async with` block kills whatever is left of it."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        max_output: int,
        pass_fds: Sequence[int] = (),
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
        on_output: OnOutput | None = None,
    ) -> None:
        self._max_output, self._on_output = max_output, on_output
        self._output, self._children_spared = bytearray(), False
        self.tidying_seconds = 0.0
        self._loop = asyncio.get_running_loop()
        self._done_reading = self._loop.create_future()
        self._pipe, writer = os.pipe()
        try:
            # Popen works the same under every event loop, and cannot be cancelled halfway and leak the child.
            # It must run on the loop's thread: a sandbox dies with the thread that started it.
            self._child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=stdin or subprocess.DEVNULL,
                stdout=stdout or writer,
                stderr=writer,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            os.close(self._pipe)
            if isinstance(error, OSError) and error.errno == errno.E2BIG:
                raise Refused("The command is too long. Put it in a file, and run that.") from None
            raise Refused(f"Could not start {argv[0]}: {error}") from None
        finally:
            os.close(writer)
        os.set_blocking(self._pipe, False)
        self._loop.add_reader(self._pipe, self._read)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self._child.poll() is None:
                await killing.end_tree(self._child, self.tidying_seconds)
            elif not self._children_spared:
                killing.signal_group(self._child, signal.SIGKILL)
        finally:
            self._stop_reading()
            os.close(self._pipe)

    def spare_children(self) -> None:
        """Let what the ended program has left in the background go on, as a shell would."""
        self._children_spared = True
        if not self._done_reading.done():
            # A write to a pipe that no one reads would kill them, so a reader must outlive this service too.
            self._stop_reading()
            os.set_blocking(self._pipe, True)
            subprocess.run(DISCARD_INPUT, stdin=self._pipe, env={"PATH": os.defpath}, cwd="/", start_new_session=True)

    async def finish(self, timeout: float, watch: Watch | None = None, last_output_seconds: float = 0) -> Outcome:
        """Wait until the program ends or passes a limit."""
        stopped = await self._wait(timeout, watch)
        if last_output_seconds and not stopped:  # After `exec > >(tee log)`, the output comes through a child.
            await asyncio.wait([self._done_reading], timeout=last_output_seconds)
        # A background child may hold the pipe open, so take what is there rather than wait for its end.
        while self._read():
            pass
        if len(self._output) > self._max_output:
            stopped = f"the output limit of {self._max_output:,} bytes"
            del self._output[self._max_output :]
        output = await off_the_loop(decode, bytes(self._output), "The output", cut=bool(stopped))
        return Outcome(None if stopped else self._child.returncode, output.text, stopped, output.warning)

    async def _wait(self, timeout: float, watch: Watch | None) -> str:
        deadline, pause = time.monotonic() + timeout, 0.001
        while self._child.poll() is None and len(self._output) <= self._max_output:
            if (left := deadline - time.monotonic()) <= 0:
                return f"the time limit of {timeout:g} s"
            if self._done_reading.done():
                # The exit nearly always follows the end of the output at once.
                await asyncio.sleep(min(left, pause))
                pause = min(pause * 2, WATCH_SECONDS)
                due = pause == WATCH_SECONDS
            else:
                due = not (await asyncio.wait([self._done_reading], timeout=min(left, WATCH_SECONDS)))[0]
            if due and watch and (limit := await watch()):
                return limit
        return ""

    def _read(self) -> bool:
        if self._done_reading.done():
            return False
        try:
            chunk = os.read(self._pipe, 1 << 16)
        except BlockingIOError:
            return False
        self._output += chunk
        if chunk and self._on_output:
            self._on_output(chunk)
        if not chunk or len(self._output) > self._max_output:
            self._stop_reading()
        return True

    def _stop_reading(self) -> None:
        if not self._done_reading.done():
            self._loop.remove_reader(self._pipe)
            self._done_reading.set_result(None)


def scratch_file(data: bytes = b"") -> IO[bytes]:
    """A nameless file, in memory where possible, so that a command can still start when the disk is full."""
    folder = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115 (the caller closes it)
    os.pwrite(file.fileno(), data, 0)
    return file
