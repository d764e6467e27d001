"""Reading lines from a pipe or a file."""

import asyncio
import threading
from concurrent.futures import Future


class Lines:
    def __init__(self, descriptor: int) -> None:
        # sys.stdin is not used, because Python aborts at exit if a thread is still reading from it.
        self._file = open(descriptor, encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
        self._pending: Future[str] | None = None

    async def read(self) -> str | None:
        """The next line, or None at the end. A cancelled call loses no line."""
        if self._pending is None:
            self._pending = Future()
            self._pending.set_running_or_notify_cancel()
            # The event loop cannot watch a file, and an executor's thread would hold up the exit.
            threading.Thread(target=self._fill, args=(self._pending,), daemon=True).start()
        line = await asyncio.wrap_future(self._pending)
        self._pending = None
        return line or None

    def _fill(self, pending: Future[str]) -> None:
        try:
            pending.set_result(self._file.readline())
        except OSError as error:
            pending.set_exception(error)
