"""Running `html_to_text.py`. It takes far longer to start than to convert a small page, so one is kept for the next."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from agents.sandbox.process import KILLED_FIRST, MB, PYTHON_VARIABLES
from router.failures import Refused

PROGRAM = Path(__file__).with_name("html_to_text.py")
CONVERTING_SECONDS = 30
IDLE_SECONDS = 300
LARGE_PAGE_BYTES = MB
"""A process is not kept after a larger page, since it would hold on to the memory."""
MAX_TEXT_BYTES = 20 * MB
TOO_HARD = "The page is too large or too complex to be turned into text. Download it with curl instead."


class _Converter:
    """One process, which converts one page at a time. It exits when it has been idle, or when the service does."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        with theirs:
            self._child = subprocess.Popen(
                [*KILLED_FIRST, sys.executable, "-P", str(PROGRAM), str(CONVERTING_SECONDS), str(IDLE_SECONDS)],
                cwd="/",
                env={name: os.environ[name] for name in PYTHON_VARIABLES if name in os.environ},
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Out of reach of Ctrl-C, which lets running work finish.
            )
        threading.Thread(target=self._child.wait, daemon=True).start()  # So that it leaves no zombie.
        self._used_at = time.monotonic()

    @property
    def is_usable(self) -> bool:
        """False also if it is about to exit."""
        return self._child.returncode is None and time.monotonic() - self._used_at < IDLE_SECONDS - 10

    async def convert(self, html: bytes, url: str, charset: str) -> str:
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(self._socket, json.dumps([len(html), url, charset]).encode() + b"\n" + html)
        text = bytearray()
        while not text.endswith(b"\0"):
            if len(text) > MAX_TEXT_BYTES or not (more := await loop.sock_recv(self._socket, MB)):
                raise Refused(TOO_HARD)
            text += more
        self._used_at = time.monotonic()
        return text[:-1].decode()

    def close(self) -> None:
        self._child.kill()
        self._socket.close()


_kept: list[_Converter] = []
"""At most one, which is idle. Pages that are converted at the same time each get a process."""


async def to_markdown(html: bytes, url: str, charset: str) -> str:
    if _kept and not _kept[0].is_usable:
        _kept.pop().close()
    try:
        converter = _kept.pop() if _kept else _Converter()
    except OSError as error:
        raise Refused(f"The program that turns a page into text could not be started: {error}") from None
    keep = False
    try:
        text = await converter.convert(html, url, charset)
        keep = not _kept and len(html) <= LARGE_PAGE_BYTES
        return text
    except OSError:
        raise Refused(TOO_HARD) from None
    finally:
        if keep:
            _kept.append(converter)
        else:
            converter.close()
