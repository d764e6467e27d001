"""A task's folder, checkouts and sandbox, as one teammate may use them."""

import asyncio
from dataclasses import replace
from functools import cached_property, partial

from agents.board import Principal, Task
from agents.config.settings import TeammateSettings
from agents.egress.policy import Policy
from agents.reports import live_output
from agents.repos.checkout import Checkout
from agents.repos.mirror import Refs
from agents.sandbox.folder import WORKSPACE, Folder, safe_name
from agents.sandbox.grants import Grants
from agents.sandbox.process import Outcome
from agents.services import Services
from agents.tools.equipment import equipped
from router.access import Role
from router.failures import Refused
from router.messages import File
from router.text import clipped, redact
from router.text.large import off_the_loop, slices

OUTPUT_CHARACTERS = 16_000
"""How much of one tool's output the model is shown."""


class Workplace:
    def __init__(self, services: Services, task: Task, teammate: TeammateSettings) -> None:
        self._services, self._task, self._teammate = services, task, teammate
        self.checkouts: dict[str, Checkout] = {}
        """By repository. Commands and file tools start in the first."""
        self.held_fork = False

    @cached_property
    def folder(self) -> Folder:
        return self._services.folder(self._task.id, self._task.created_at)

    @property
    def grants(self) -> Grants:
        """Only the repository that the task was posted with adds to its network."""
        own = self._services.settings.repos.get(self._task.work.repo)
        return self._with_tools(
            Grants(
                network=self._teammate.network or bool(own and own.network),
                allow_hosts=own.allow_hosts if own else (),
                foreign_code=self.held_fork,
            ),
            *self.checkouts.values(),
        )

    @staticmethod
    def _with_tools(grants: Grants, *checkouts: Checkout) -> Grants:
        """Start in the first checkout, whose programs and variables also come before the others'."""
        tables = [checkout.repo.settings for checkout in checkouts]
        return replace(
            grants,
            toolchain=tuple(dict.fromkeys(path for table in tables for path in table.toolchain)),
            env={name: value for table in reversed(tables) for name, value in table.env.items()},
            workdir=checkouts[0].record.directory if checkouts else "",
        )

    async def put_input(self, file_id: int, file: File) -> str:
        """Copy a stored file into the folder. Returns its path there."""
        path = f"{WORKSPACE}/inputs/{file_id}/{safe_name(file.name)}"
        await asyncio.to_thread(self.folder.write_bytes, path, file.data)
        return path

    def path(self, name: str) -> str:
        workdir = self.grants.workdir
        return f"{workdir}/{name}" if workdir and not name.startswith("/") else name

    async def run(self, command: str, principal: Principal, within: Checkout | None = None) -> Outcome:
        grants = self._with_tools(self.grants, within) if within else self.grants
        grants = replace(grants, read_only=not principal.may("change_things"))
        return await self._run(command, principal, grants, self.folder)

    async def set_up_again(self, checkout: Checkout, principal: Principal) -> Outcome:
        """This runs in the task's own folder, so it gets only the task's network."""
        return await self._run(
            checkout.repo.settings.setup, principal, self._with_tools(self.grants, checkout), self.folder
        )

    async def bring_copy(self, checkout: Checkout, refs: Refs) -> None:
        """Tasks share a set-up step's result only if they have the same connections and hosts allowed in chat."""
        services, principal = self._services, Principal(self._task.origin, Role.member)
        policy = Policy(services.db, services.settings, principal, self._task.id, Grants())
        reach = [f"{name}={each.url}" for name, each in policy.connections.items()] + await policy.from_chat()
        reach = reach if checkout.repo.settings.setup else []
        await checkout.bring_copy(refs, partial(self._set_up_afresh, checkout, principal), reach)

    async def _set_up_afresh(self, checkout: Checkout, principal: Principal, folder: Folder) -> Outcome:
        """This runs on the base branch, in a folder with no task's files, so it gets the repository's network."""
        settings = checkout.repo.settings
        grants = self._with_tools(Grants(network=settings.network, allow_hosts=settings.allow_hosts), checkout)
        return await self._run(settings.setup, principal, grants, folder)

    async def _run(self, command: str, principal: Principal, grants: Grants, folder: Folder) -> Outcome:
        services = self._services
        grants = await equipped(services, self._task.id, principal, grants)
        async with live_output.shown(services.db, self._task) as on_output:
            return await services.sandbox.run(command, folder.ensure(), grants, on_output=on_output)

    async def shortened(self, output: str, name: str) -> str:
        """Large output is cut, with the whole kept in a file."""
        output = await off_the_loop(redact, output)
        if len(output) <= OUTPUT_CHARACTERS:
            return output
        path = f"{WORKSPACE}/output/{safe_name(name)}.txt"
        try:
            await asyncio.to_thread(self._keep, path, output)
        except Refused as refusal:
            return f"{clipped(output, OUTPUT_CHARACTERS)}\nThe whole output could not be kept: {refusal}"
        return f"{clipped(output, OUTPUT_CHARACTERS)}\nThe whole output is in {path}."

    def _keep(self, path: str, output: str) -> None:
        with self.folder.writing(path) as file:
            file.writelines(piece.encode() for piece in slices(output))
