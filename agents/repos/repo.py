"""One configured repository: its mirror, its forge and its prepared checkouts."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from agents.config.repos import RepoSettings
from agents.forges import make_forge
from agents.forges.protocol import Forge
from agents.repos.mirror import Mirror
from agents.repos.prepared import Prepared
from agents.repos.worktree import WorkTree
from agents.sandbox.folder import Folder
from agents.sandbox.sandbox import Sandbox
from router.failures import Refused

PREPARED = "prepared"
"""The folder of prepared checkouts, beside that of the mirrors."""


class Repo:
    def __init__(self, name: str, settings: RepoSettings, mirrors: Path, sandbox: Sandbox) -> None:
        self.name, self.settings, self._sandbox = name, settings, sandbox
        self.forge = make_forge(name, settings)
        self.mirror = Mirror(name, settings, mirrors, self.forge)
        self._prepared: dict[str, Prepared] = {}

    def require_forge(self) -> Forge:
        if self.forge is None:
            raise Refused(
                f"{self.name} is a plain git remote, with no pull requests. push_branch can push a branch. For pull "
                f"requests, the operator sets `forge` and `token` under [repos.{self.name}]."
            )
        return self.forge

    def tree(self, folder: Folder, directory: str) -> WorkTree:
        return WorkTree(self._sandbox, self.settings, folder, directory)

    def prepared(self, directory: str, reach: Sequence[str]) -> Prepared:
        """What a set-up step makes depends on its absolute path, and on the connections and hosts that it can read."""
        variant = hashlib.sha256(" ".join([directory, *sorted(reach)]).encode()).hexdigest()[:16]
        if variant not in self._prepared:
            root = Folder(self.mirror.path.parent.with_name(PREPARED) / f"{self.mirror.path.stem}-{variant}")
            self._prepared[variant] = Prepared(self.mirror, self.tree(root, directory))
        return self._prepared[variant]

    async def restock(self) -> None:
        """Replace the spare copies that tasks have taken."""
        for prepared in list(self._prepared.values()):
            if prepared.wants_spare:
                await prepared.restock()

    async def close(self) -> None:
        if self.forge:
            await self.forge.close()
