"""Other people's servers, run on loopback from a folder of their own."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.marks import need

USER = "nobody" if os.geteuid() == 0 else None  # They refuse to run as root.


@contextmanager
def daemon_folder():
    with tempfile.TemporaryDirectory(prefix="crewline-daemon-") as folder:
        if USER:
            shutil.chown(folder, USER)
        yield Path(folder)


@contextmanager
def daemon(folder, port, program, *arguments):
    need(found := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"), program)
    with open(folder / "log", "w") as log:
        process = subprocess.Popen([found, *arguments], cwd=folder, user=USER, stdout=log, stderr=log)
    try:
        while not _accepts(port):
            assert process.poll() is None, (folder / "log").read_text()
            time.sleep(0.02)
        yield
    finally:
        process.terminate()
        process.wait()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
