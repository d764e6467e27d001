"""A throwaway PostgreSQL server on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import asyncpg

from tests.support.ports import free_port


def programs():
    """The folder of PostgreSQL's server programs, or None."""
    on_path = [Path(found).resolve().parent] if (found := shutil.which("initdb")) else []
    return next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True) + on_path), None)


class PostgresServer:
    """`durable` keeps fsync on, for measuring. Either way, what is committed survives a killed server."""

    def __init__(self, durable=False):
        self.port, self._durable = free_port(), durable
        self._names = itertools.count(1)
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="crewline-pg-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=crewline", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C.UTF-8")
        self.start()
        return self

    def __exit__(self, *_):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if self._durable else 'off'}"
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log", "-o", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    @property
    def log(self):
        return (self._folder / "log").read_text(errors="replace")

    def url(self, database):
        return f"postgresql://crewline@127.0.0.1:{self.port}/{database}"

    async def _execute(self, statement):
        connection = await asyncpg.connect(self.url("postgres"))
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    async def new_database(self, template="template1"):
        """`template` is the name or the URL of the database to copy."""
        name, template = f"crewline{next(self._names)}", template.rpartition("/")[2]
        await self._execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return self.url(name)

    async def drop_database(self, url):
        await self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
