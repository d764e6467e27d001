"""A task's checkout. Git touches it only inside the sandbox; history crosses in and out as plain files."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agents.config.repos import RepoSettings
from agents.repos.mirror import Mirror, locked
from agents.sandbox.folder import Folder
from agents.sandbox.process import MB
from agents.sandbox.sandbox import Grants, Sandbox
from router.failures import Refused

MAX_PACK_BYTES = 100 * MB
COMMIT = "[0-9a-f]{40}"
BRANCH = r"(?!.*(\.\.|\.lock(/|$)|\.$)|HEAD$)\w[\w.-]*(/\w[\w.-]*)*"
CLONED, READY, AT_BASE = (f"repo/.git/crewline-{marker}" for marker in ("cloned", "ready", "at-base"))
INCOMING, OUTGOING = ".incoming.bundle", ".outgoing.pack"
CACHES = ("__pycache__/", ".*_cache/", ".hypothesis/", ".tox/", ".nox/", ".coverage", "*.egg-info/", "node_modules/")
"""Running tests leaves these behind, and they are never anyone's work."""

# The folder is renamed to `repo` last, so a crash leaves either a whole checkout or none.
CLONE = f"""
    rm -rf .cloning
    git init --quiet --template= .cloning
    cd .cloning
    git config user.name crewline
    git config user.email crewline@localhost
    git fetch --quiet ../{INCOMING} 'refs/remotes/origin/*:refs/remotes/origin/*' 'refs/tags/*:refs/tags/*'
    start="refs/remotes/origin/$BRANCH"
    git show-ref --quiet --verify "$start" || start="refs/remotes/origin/$BASE"
    git checkout --quiet --no-track -b "$BRANCH" "$start"
    git update-ref refs/base "refs/remotes/origin/$BASE"
    mkdir -p .git/info
    printf '%s\\n' {shlex.join(CACHES)} > .git/info/exclude
    touch .git/crewline-cloned
    cd ..
    rm {INCOMING}
    if [ -e repo ] || [ -L repo ]; then mv repo "$(mktemp -d earlier-repo.XXXX)"; fi
    mv .cloning repo
"""
# Exclude the files that the set-up step made, so that they are not committed as the teammate's work.
FINISH_SETUP = f"""
    git -C repo -c core.quotePath=false ls-files --others --exclude-standard --directory > /tmp/made
    sed 's|^|/|' /tmp/made >> repo/.git/info/exclude
    touch {READY}
"""
PACK = f"""
    git() {{ command git -c core.hooksPath=/dev/null -c commit.gpgSign=false -c gc.auto=0 "$@"; }}
    cd repo
    rm -f .git/index.lock .git/HEAD.lock ".git/refs/heads/$BRANCH.lock" ../{OUTGOING}
    if [ -n "$(git ls-files --unmerged)" ]; then echo "Resolve the conflicts first."; exit 1; fi
    if [ "$(git branch --show-current)" != "$BRANCH" ]; then
        if git show-ref --quiet "refs/heads/$BRANCH" && ! git merge-base --is-ancestor "refs/heads/$BRANCH" HEAD; then
            echo "Switch back to the branch $BRANCH, and bring the work there."; exit 1
        fi
        git checkout --quiet -B "$BRANCH"
    fi
    git add --all
    git diff --cached --quiet || git commit --quiet --message "$MESSAGE"
    {{ echo HEAD; git for-each-ref --format='^%(objectname)' refs/base; }} |
        git pack-objects --quiet --revs --stdout > ../{OUTGOING}
    echo "packed $(git rev-parse HEAD) $(git rev-parse refs/base)"
"""
# The commit is what keeps the work while the base is checked out. `prepare` comes back from there after a crash.
VISIT_BASE = f"touch {AT_BASE}; git -C repo checkout --quiet --detach refs/base"
LEAVE_BASE = f"""
    cd repo
    git -c core.quotePath=false ls-files --others --exclude-standard | sort > /tmp/made
    git clean --quiet --force -d
    git checkout --quiet --force "$BRANCH"
    git -c core.quotePath=false diff --name-only refs/base | sort | comm -23 - /tmp/made > /tmp/own
    [ -s /tmp/own ] || git reset --quiet --hard refs/base
    rm ../{AT_BASE}
"""
DISCARD = "git -C repo reset --quiet --hard && git -C repo clean --quiet --force -d"


class SetupFailed(Refused):
    """It is the operator's command, so it is tried again without using the task's attempts."""


@dataclass(frozen=True, slots=True)
class Changes:
    branch: str
    commit: str
    summary: str
    """The commits, then the changed files. Plain text."""
    patch: bytes

    @property
    def only_adds_files(self) -> bool:
        return not re.search(rb"^diff --git .*\n(?!new file mode )", self.patch, re.MULTILINE)


class Repo:
    def __init__(self, name: str, settings: RepoSettings, mirrors: Path, sandbox: Sandbox) -> None:
        self.name = name
        self.settings = settings
        self.grants = Grants(network=settings.network, toolchain=settings.toolchain, env=settings.env, workdir="repo")
        self._sandbox = sandbox
        self._mirror = Mirror(name, settings, mirrors)

    async def prepare(self, folder: Path, branch: str) -> None:
        """Give the task its checkout in `folder`/repo, and set it up. What is already done is kept."""
        await self._check(branch)
        files = Folder(folder)
        async with locked(folder):
            if not _has_marker(files, CLONED):
                async with locked(self._mirror.path):
                    await self._mirror.refresh()
                    base = await self._mirror.base()
                    with files.writing(INCOMING) as bundle:
                        await self._mirror.export(bundle)
                await self._script("The checkout failed", CLONE, folder, BRANCH=branch, BASE=base)
            if _has_marker(files, AT_BASE):
                await self._script("The checkout could not be restored", LEAVE_BASE, folder, BRANCH=branch)
            if self.settings.setup and not _has_marker(files, READY):
                outcome = await self._sandbox.run(self.settings.setup, folder, self.grants)
                if not outcome.ok:
                    raise SetupFailed(
                        f"The set-up step failed:\n{outcome.describe()[-3000:]}\n"
                        f"Check `setup`, `toolchain` and `network` under [repos.{self.name}]."
                    )
                await self._script("The set-up step broke the checkout", FINISH_SETUP, folder)

    async def changes(self, folder: Path, branch: str, message: str) -> Changes | None:
        """Commit what is left over, with `message`, and describe the branch. None if it equals the base."""
        await self._check(branch)
        files = Folder(folder)
        async with locked(folder):
            message = message.replace("\0", "").strip()[:10_000] or "Save work"
            failure = "The work could not be committed"
            output = await self._script(failure, PACK, folder, BRANCH=branch, MESSAGE=message)
            packed = re.search(rf"packed ({COMMIT}) ({COMMIT})\n\Z", output)
            if not packed:
                raise Refused(f"{failure}:\n{output[-2000:]}")
            commit, start = packed.groups()
            async with locked(self._mirror.path):
                # The checkout may have come from another machine's mirror, or from one that was deleted.
                if not (await self._mirror.has("refs/base") and await self._mirror.has(start)):
                    await self._mirror.refresh()
                with files.reading(OUTGOING, MAX_PACK_BYTES) as pack:
                    await self._mirror.receive(pack, commit)
                (folder / OUTGOING).unlink(missing_ok=True)
                summary, patch = await self._mirror.compare(commit)
        return Changes(branch, commit, summary, patch) if patch else None

    async def discard_leftovers(self, folder: Path) -> None:
        """Go back to the last commit, so that what a check wrote does not pass for the teammate's work."""
        async with locked(folder):
            await self._script("The checkout could not be tidied", DISCARD, folder)

    async def drop_what_the_check_makes(self, folder: Path, branch: str) -> None:
        """Undo committed work that consists only of files which the check writes by itself, such as a report."""
        async with locked(folder):
            await self._script("The base could not be checked out", VISIT_BASE, folder)
            await self._sandbox.run(self.settings.check, folder, self.grants)
            await self._script("The checkout could not be restored", LEAVE_BASE, folder, BRANCH=branch)

    async def stage(self, folder: Path, branch: str, message: str) -> Changes:
        """Like `changes`, but also keep the commit in the mirror, so that `push` works even if the folder is gone."""
        changes = await self.changes(folder, branch, message)
        if changes is None:
            raise Refused("Nothing differs from the base branch, so there is nothing to push.")
        async with locked(self._mirror.path):
            await self._mirror.keep(changes.commit, branch)
        return changes

    async def push(self, commit: str, branch: str) -> None:
        """Push a staged commit. Doing so twice is harmless."""
        _check_branch(branch)
        if not re.fullmatch(COMMIT, commit):
            raise Refused("A push needs the full id of a staged commit.")
        async with locked(self._mirror.path):
            await self._mirror.push(commit, branch)

    async def _check(self, branch: str) -> None:
        _check_branch(branch)
        # Outside a sandbox, git would run a teammate's hooks and filters on the host with no approval.
        if problem := await self._sandbox.problem():
            raise Refused(f"Repositories need a real sandbox, even with `allow_unsandboxed`. {problem}")

    async def _script(self, failure: str, script: str, folder: Path, **variables: str) -> str:
        grants = Grants(toolchain=self.settings.toolchain, env=variables)
        outcome = await self._sandbox.run(f"set -eo pipefail\n{script}", folder, grants)
        if not outcome.ok:
            raise Refused(f"{failure}:\n{outcome.describe()[-2000:]}")
        return outcome.output


def _check_branch(branch: str) -> None:
    if len(branch) > 200 or not re.fullmatch(BRANCH, branch):
        raise Refused(f"{branch[:200]!r} is not a usable branch name. Use letters, digits, dashes and slashes.")


def _has_marker(files: Folder, marker: str) -> bool:
    with suppress(Refused):
        files.read_bytes(marker, MB)
        return True
    return False
