"""Real processes, forked from one that has only imported. A fresh interpreter would spend seconds on that."""

import multiprocessing
import os
import signal
import sys

from bot.cli.main import main
from tests.standins.base import until
from tests.support.clock import Clock

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.chaos.launcher", __name__, "tests.support.preloaded"])


def _run_crewline(arguments, folder, environment, clock, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = open(0, encoding="utf-8"), ["crewline", *map(str, arguments)]  # noqa: SIM115
    Clock(clock).install()
    main()


class Forked:
    """A `crewline` command, with the methods of an asyncio process. `streams` are the paths of its three streams."""

    def __init__(self, arguments, folder, environment, clock, streams):
        self._process = PROCESSES.Process(target=_run_crewline, args=(arguments, folder, environment, clock, streams))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    async def wait(self):
        await until(lambda: self.returncode is not None, 60)
        return self.returncode
