"""A checkout of the base branch that has been set up once. No task ever works in it: each gets a copy.

Copying a large project takes many seconds, so spare copies are made ahead of time, and a task only renames one.
"""

import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from agents.repos import host, scripts
from agents.repos.host import Git, locked
from agents.repos.mirror import Mirror, Refs
from agents.repos.worktree import WorkTree
from agents.sandbox.folder import Folder
from agents.sandbox.process import MB, Outcome
from router.failures import Refused

MAX_AGE_SECONDS = 7 * 86400
"""A set-up step may install the newest packages, so its result ages even when its inputs do not change."""
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
USUAL_INPUTS = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.*", "*.lock.*", "*requirements*", "requirements/**", "constraints*"),
    *(
        "pyproject.toml",
        "pylock*.toml",
        "setup.py",
        "setup.cfg",
        "tox.ini",
        "noxfile.py",
        "Pipfile",
        "environment*.y*ml",
    ),
    *("package.json", "npm-shrinkwrap.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc*", ".nvmrc", "patches/**"),
    *("go.mod", "go.sum", "go.work", "Cargo.toml", "rust-toolchain*", "Gemfile", "*.gemspec", "composer.json"),
    *("pom.xml", "*.gradle", "*.gradle.kts", "gradle*.properties", "*.versions.toml", "*.sbt", "*.*proj", "*.props"),
    *("mix.exs", "pubspec.yaml", "Package.*", "*.cabal", "conanfile.*", "vcpkg.json", "CMakeLists.txt", "*.bazel"),
    *("*[Mm]akefile", "*.mk", "[Jj]ustfile", "Taskfile.y*ml", "*mise.toml", ".*-version", ".tool-versions"),
)
RunSetup = Callable[[Folder], Awaitable[Outcome]]


class SetupFailed(Refused):
    """It is the operator's command, so it is tried again without using the task's attempts."""


async def setup_key(git: Git, tree: WorkTree, commit: str) -> str:
    """A digest of all that the set-up step is taken to depend on: its settings, and its input files in `commit`."""
    settings, files = tree.settings, ""
    if settings.setup:
        named = [os.path.normpath(word) for word in re.findall(r"[\w./-]*\w", settings.setup)]
        globs = [f"**/{name}" for name in USUAL_INPUTS] + [name for name in named if not name.startswith(("/", ".."))]
        patterns = [f":(glob){pattern}" for pattern in (*globs, *settings.setup_inputs)]
        files = await git("diff-tree", "-r", EMPTY_TREE, commit, "--", *patterns)
    keys = {"setup", "toolchain", "env", "network", "allow_hosts"}
    tables = (table.model_dump_json(include=keys) for table in (settings, tree.sandbox.settings))
    return hashlib.sha256("".join([*tables, files]).encode()).hexdigest()[:16]


class Prepared:
    """Building and copying hold the root's lock. The spares have their own, so taking one waits for neither."""

    def __init__(self, mirror: Mirror, tree: WorkTree) -> None:
        self._mirror, self._tree = mirror, tree
        self._root = tree.folder.path
        self._ready, self._spares, self._draft = (self._root / name for name in ("ready", "spares", "draft"))
        self._size_file = self._root / "size"
        self.wants_spare = False

    async def copy_to(self, target: Path, refs: Refs, run_setup: RunSetup) -> None:
        """Put a copy at `target`, which must not exist. It may be some commits behind `refs`."""
        key = await setup_key(self._mirror.git, self._tree, refs.tip(refs.base))
        if not await self._take_spare(key, target):
            async with locked(self._root):
                if not self._is_current(key):
                    await self._build(refs, key, run_setup)
                while not await self._take_spare(key, target):
                    if not await self._make_spare():
                        # With no room for a copy, the task gets the original, and the next task prepares another.
                        await _run("mv", "-T", self._ready, target)
                        break
        self.wants_spare = True

    async def restock(self) -> None:
        """Make one spare at a time, so that a task which waits for the lock gets its turn."""
        self.wants_spare, wanted = False, self._tree.settings.spare_checkouts
        async with locked(self._root):
            if self._ready.exists() and self._size_file.exists() and len(self._in_stock()) < wanted:
                self.wants_spare = await self._make_spare()

    def _in_stock(self) -> list[Path]:
        return list(self._spares.glob("*"))

    async def _take_spare(self, key: str, target: Path) -> bool:
        os.utime(Folder(self._root).ensure())  # Pruning goes by this date.
        async with locked(self._spares):
            if spares := self._in_stock() if self._is_current(key) else []:
                await _run("mv", "-T", spares[0], target)
        return bool(spares)

    def _is_current(self, key: str) -> bool:
        if self._in(self._ready).marker("setup") != key or not self._size_file.exists():
            return False
        return time.time() - self._size_file.stat().st_mtime < MAX_AGE_SECONDS

    def _in(self, folder: Path) -> WorkTree:
        return replace(self._tree, folder=Folder(folder))

    async def _build(self, refs: Refs, key: str, run_setup: RunSetup) -> None:
        async with locked(self._spares):
            self._size_file.unlink(missing_ok=True)  # From here on, no spare is taken.
        await host.remove(*self._in_stock(), self._ready, self._draft)
        tree = self._in(self._draft)
        await tree.send(self._mirror, refs.objects)
        await tree.script("The checkout failed", scripts.CLONE, START=refs.tip(refs.base))
        if tree.settings.setup and not (outcome := await run_setup(tree.folder)).ok:
            raise SetupFailed(
                f"The set-up step failed:\n{outcome.describe()[-3000:]}\n"
                f"Check `setup`, `toolchain`, `allow_hosts` and `network` under [repos.{refs.repo}]."
            )
        await tree.script("The set-up step broke the checkout", scripts.FINISH_SETUP, KEY=key)
        self._size_file.write_text((await _run("du", "-sk", self._draft)).split()[0])
        self._draft.rename(self._ready)

    async def _make_spare(self) -> bool:
        """False if there is no room for one."""
        room = shutil.disk_usage(self._root).free - self._tree.sandbox.settings.min_free_disk_mb * MB
        if room < 2048 * int(self._size_file.read_text()):  # Twice its size, to work in.
            return False
        if self._draft.exists():
            await host.remove(self._draft)
        await _run("cp", "--archive", "--reflink=auto", "-T", self._ready, self._draft)
        await self._in(self._draft).script("The checkout could not be copied", scripts.AFTER_COPYING)
        self._draft.rename(Folder(self._spares).ensure() / secrets.token_hex(8))
        return True


async def _run(*argv: str | Path) -> str:
    if not (outcome := await host.run(*argv)).ok:
        raise Refused(f"The prepared checkout could not be copied:\n{outcome.describe()[-1000:]}")
    return outcome.output
