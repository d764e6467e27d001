"""The tools that `[sandbox] setup` installs once, for every task to use but none to change."""

import asyncio
import hashlib
import secrets
import shutil
import time
from dataclasses import replace
from pathlib import Path

from agents.sandbox.grants import WORKBENCH, Grants
from agents.sandbox.sandbox import Sandbox
from router.failures import Refused, log

RETRY_SECONDS = 300
KEEP_SECONDS = 86_400
"""Another node may still be making, or using, a workbench that is younger."""


class Workbench:
    def __init__(self, sandbox: Sandbox, root: Path) -> None:
        self._sandbox, self._settings = sandbox, sandbox.settings
        recipe = self._settings.model_dump_json(include={"setup", "toolchain", "env"})
        self._folder = root / hashlib.sha256(recipe.encode()).hexdigest()[:16]
        self._lock = asyncio.Lock()
        self._failure, self._retry_at = "", 0.0

    @property
    def ready(self) -> bool:
        return self._folder.is_dir()

    def added_to(self, grants: Grants) -> Grants:
        return replace(grants, workbench=self._folder) if self.ready else replace(grants, warning=self._failure)

    async def prepare(self, grants: Grants) -> None:
        """Run the set-up, unless it has run or has just failed. Commands go on without a workbench that fails."""
        async with self._lock:
            if self.ready or time.monotonic() < self._retry_at:
                return
            if problem := await self._sandbox.problem() or await self._build(grants):
                log.warning("[sandbox] setup failed", why=problem)
                self._failure = f"There is no {WORKBENCH}, because the operator's `[sandbox] setup` failed: {problem}"
                self._retry_at = time.monotonic() + RETRY_SECONDS

    async def _build(self, grants: Grants) -> str:
        # The draft is renamed last, so a crash leaves a whole workbench or none. Inside, its path never changes.
        draft = self._folder.with_name(f"draft-{secrets.token_hex(8)}")
        grants = replace(grants, home=WORKBENCH, env={"XDG_CACHE_HOME": "/tmp/.cache", **grants.env})
        try:
            outcome = await self._sandbox.run(self._settings.setup, draft, grants)
            if not outcome.ok:
                return outcome.describe()[-1500:]
            draft.rename(self._folder)
        except (Refused, OSError) as error:
            return "" if self.ready else str(error)  # Another node may have been quicker.
        finally:
            await asyncio.to_thread(self._remove_leftovers, draft)
        return ""

    def _remove_leftovers(self, draft: Path) -> None:
        for folder in self._folder.parent.glob("*"):
            if folder == draft or (folder != self._folder and folder.stat().st_mtime < time.time() - KEEP_SECONDS):
                shutil.rmtree(folder, ignore_errors=True)
