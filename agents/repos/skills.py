"""A repository's skills. They are read from the mirror's base branch, so no task or pull request can alter them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from agents.knowledge import skill_format
from agents.knowledge.skill_format import FILE_NAME, MAX_FILE_BYTES, Found, Skill, SkillFile
from agents.repos import reading
from agents.repos.host import Git
from router.failures import Refused, log

FOLDERS = (".agents/skills/", ".claude/skills/")
MAX_SKILLS, MAX_PROBLEMS = 100, 10
LAST_READ = "SKILLS_HEAD"
"""A file in the mirror that names the commit, since only the remote knows its default branch."""


@dataclass(frozen=True, slots=True)
class RepoSkills:
    found: Found = field(default_factory=Found)
    files: Sequence[reading.Entry] = ()

    async def files_of(self, git: Git, skill: Skill) -> list[SkillFile]:
        own = [file for file in self.files if file.path.startswith(f"{skill.place}/")]
        skill_format.check_size(skill.name, [file.size for file in own])
        return [
            SkillFile(file.path.removeprefix(f"{skill.place}/"), data, file.executable)
            for file, data in zip(own, await reading.contents(git, own), strict=True)
        ]


async def read(git: Git, commit: str) -> RepoSkills:
    skills = await _at(git, commit)
    await asyncio.to_thread((git.path / LAST_READ).write_text, commit if skills.files else "")
    for problem in skills.found.problems:
        log.warning("a skill was skipped", repository=git.name, why=problem)
    return skills


async def last_read(git: Git) -> Found:
    """The skills that the latest checkout on this machine got. Nothing is fetched."""
    with suppress(FileNotFoundError, Refused):
        if commit := await asyncio.to_thread((git.path / LAST_READ).read_text):
            return (await _at(git, commit)).found
    return Found()


async def _at(git: Git, commit: str) -> RepoSkills:
    files = [entry for entry in await reading.entries(git, commit, *FOLDERS, recursive=True) if entry.kind == "file"]
    # A skill's folder lies in one of `FOLDERS`, or one level further down.
    named = [file for file in files if file.path.lower().endswith(f"/{FILE_NAME.lower()}") and file.path.count("/") < 5]
    if not named:
        return RepoSkills()
    texts: dict[str, bytes | str] = {
        file.path: skill_format.TOO_LARGE if file.size > MAX_FILE_BYTES else f"only {MAX_SKILLS} skills are read"
        for file in named
    }
    readable = [file for file in named[:MAX_SKILLS] if file.size <= MAX_FILE_BYTES]
    texts |= zip((file.path for file in readable), await reading.contents(git, readable), strict=True)
    found = await asyncio.to_thread(skill_format.read_all, texts, git.name)
    return RepoSkills(Found(found.skills, found.problems[:MAX_PROBLEMS]), files)
