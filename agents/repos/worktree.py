"""A checkout's folder. Git touches it only inside the sandbox; history crosses in and out as plain files."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from agents.config.repos import RepoSettings
from agents.repos import scripts
from agents.repos.mirror import Mirror
from agents.repos.names import COMMIT
from agents.sandbox.folder import Folder
from agents.sandbox.grants import Grants
from agents.sandbox.process import MB
from agents.sandbox.sandbox import Sandbox
from router.failures import Refused


@dataclass(frozen=True, slots=True)
class WorkTree:
    sandbox: Sandbox
    settings: RepoSettings
    folder: Folder
    directory: str

    async def script(self, failure: str, script: str, **variables: str) -> str:
        # Outside a sandbox, git would run a teammate's hooks and filters on the host with no approval.
        if problem := await self.sandbox.problem():
            raise Refused(f"Repositories need a real sandbox, even with `allow_unsandboxed`. {problem}")
        grants = Grants(toolchain=self.settings.toolchain, env=variables | {"DIR": self.directory})
        outcome = await self.sandbox.run(scripts.PREAMBLE + script, self.folder.ensure(), grants)
        if not outcome.ok:
            raise Refused(f"{failure}:\n{outcome.describe()[-2000:]}")
        return outcome.output

    def marker(self, name: str, within: str = ".") -> str | None:
        """What a script has recorded. A teammate can change it, so it must decide nothing beyond this folder."""
        with suppress(Refused):
            data = self.folder.read_bytes(f"{within}/{self.directory}/.git/crewline-{name}", 32 * MB)
            return data.decode(errors="replace").strip()
        return None

    def clear_marker(self, name: str) -> None:
        """This needs no sandbox, so it works where a script could not be started."""
        self.folder.write_bytes(f"{self.directory}/.git/crewline-{name}", b"")

    async def send(self, mirror: Mirror, refs: Mapping[str, str], *commits: str, within: str = ".") -> None:
        """Leave these refs for `scripts.TAKE_IN`, with the objects that the checkout lacks."""
        known = set(re.findall(rf" ({COMMIT})$", self.marker("refs", within) or "", re.MULTILINE))
        with self.folder.writing(scripts.INCOMING_PACK) as pack:
            await mirror.export({*refs.values(), *commits} - known, known, pack)
        self.folder.write_bytes(scripts.INCOMING_REFS, "".join(f"{ref} {at}\n" for ref, at in refs.items()).encode())
