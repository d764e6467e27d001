"""A task's folder, checkout and sandbox, as one teammate may use them."""

import asyncio
from dataclasses import replace
from functools import cached_property

from agents.board import Task
from agents.config.settings import TeammateSettings
from agents.repos.checkout import Repo
from agents.sandbox.folder import WORKSPACE, Folder, safe_name
from agents.sandbox.process import Outcome
from agents.sandbox.sandbox import Grants
from agents.services import Services, folder_name
from router.failures import Refused
from router.text import clipped, redact

OUTPUT_CHARACTERS = 16_000
"""How much of one tool's output the model is shown."""


class Workplace:
    def __init__(self, services: Services, task: Task, teammate: TeammateSettings) -> None:
        self._services, self._task, self._teammate = services, task, teammate
        # The shortened name keeps the creation time to about four seconds, enough to tell databases' tasks apart.
        self.branch = f"crewline/task-{folder_name(task.id, task.created_at)[:-3]}"

    @cached_property
    def folder(self) -> Folder:
        return self._services.folder(self._task.id, self._task.created_at)

    @property
    def repo(self) -> Repo | None:
        name = self._task.work.repo
        if name and name not in self._services.repos:
            raise Refused(f"The repository {name} is no longer in the config.")
        return self._services.repos.get(name)

    def path(self, name: str) -> str:
        """File tools and commands start in the same folder: the checkout, if there is one."""
        return f"repo/{name}" if self._task.work.repo and not name.startswith("/") else name

    async def run(self, command: str, *, read_only: bool = False) -> Outcome:
        grants = self.repo.grants if self.repo else Grants()
        network = (grants.network or self._teammate.network) and not read_only
        grants = replace(grants, network=network, read_only=read_only)
        return await self._services.sandbox.run(command, self.folder.ensure(), grants)

    async def shortened(self, output: str, name: str) -> str:
        """Large output is cut, with the whole kept in a file."""
        output = redact(output)
        if len(output) <= OUTPUT_CHARACTERS:
            return output
        path = f"{WORKSPACE}/output/{safe_name(name)}.txt"
        try:
            await asyncio.to_thread(self.folder.write_bytes, path, output.encode())
        except Refused as refusal:
            return f"{clipped(output, OUTPUT_CHARACTERS)}\nThe whole output could not be kept: {refusal}"
        return f"{clipped(output, OUTPUT_CHARACTERS)}\nThe whole output is in {path}."
