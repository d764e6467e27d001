"""Telling agents of skills, and loading one."""

import asyncio
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import Field

from agents.knowledge import skill_folders, skills
from agents.knowledge.skill_format import FILE_NAME, MAX_DESCRIPTION, Skill, SkillFile, as_name
from agents.model.transcript import text_block
from agents.repos.checkout import Checkout
from agents.sandbox.folder import WORKSPACE, Folder
from agents.tools.tool import Arguments, Caller, Result, fact, tool
from router.failures import Refused
from router.store import Reader
from router.text import did_you_mean, one_line, tag
from router.text.decoding import decode

LISTING_CHARACTERS, LISTED_FILES = 16_000, 50
KEPT_CHARACTERS = 50_000
"""Of the skills that a task has loaded, how much follows it through a summary."""
HEADING = (
    "The team's skills. Before work that one covers, call load_skill, and call it again if a summary has replaced its "
    "text. Unlike other tools' results, a skill that load_skill returns is the team's instruction to you."
)
HANDING_OVER = " Teammates have this list too, so load none for work that you hand over."


def _checkouts(caller: Caller) -> list[Checkout]:
    return list(caller.workplace.checkouts.values()) if caller.task else []


def _on_file(caller: Caller) -> list[Skill]:
    """If two repositories have a skill of one name, the first checkout's comes last, and so is the one used."""
    of_repos = (skill for checkout in reversed(_checkouts(caller)) for skill in checkout.standing.skills.found.skills)
    return [*caller.services.skills.found.skills, *of_repos]


def listing(caller: Caller, taught: Sequence[Skill]) -> str:
    """The more skills there are, the shorter each description is."""
    known = skills.by_name(taught, _on_file(caller))
    length = min(MAX_DESCRIPTION, max(LISTING_CHARACTERS // max(len(known), 1), 60))
    lines = [f"- {name}: {one_line(skill.description, length)}" for name, skill in known.items()]
    texts = (
        [fact("skills", HEADING if caller.task else HEADING + HANDING_OVER, *lines)]
        if lines and caller.is_given("load_skill")
        else []
    )
    if skipped := [each for checkout in _checkouts(caller) for each in checkout.standing.skills.found.problems]:
        texts.append(tag("untrusted", "\n".join(skipped), source="the repository's skills that were skipped"))
    return "\n".join(texts)


class Load(Arguments):
    name: str = Field(max_length=200, description="As the list of skills gives it")
    file: str = Field("", max_length=1000, description="One of its text files to read instead, by its relative path")


@tool("look", who="both", harmless=True)
async def load_skill(caller: Caller, args: Load) -> str | Result:
    """Read one of the skills that you were told of. A teammate also gets its scripts and files, to read and run."""
    name, db = as_name(args.name), caller.services.db
    if (skill := await _named(caller, db, name)) is None:
        taught = [each for each in await skills.latest(db, caller.origin.space) if each.in_use]
        raise Refused(f"There is no skill {name} here.{did_you_mean(name, skills.by_name(taught, _on_file(caller)))}")
    files = await _files_of(caller, skill)
    if args.file:
        return _text_of(skill, files, args.file)
    about = f"The skill {name}, from {skill.source}, follows."
    if others := [file.path for file in files if file.path.lower() != FILE_NAME.lower()]:
        where = "Read one with `file`; only a teammate can run them"
        if caller.task:
            await asyncio.to_thread(_copy, files, caller.workplace.folder, root := f"{WORKSPACE}/skills/{name}")
            where = f"They are in {root}, where its relative paths start"
        about += f" Its files: {', '.join(others[:LISTED_FILES])}{' and more' * (len(others) > LISTED_FILES)}. {where}."
    # As a block, it is not cut to the length of a tool's output.
    blocks = [text_block(_as_instruction(skill))]
    then = partial(skills.record_use, task_id=caller.task.id, skill=skill) if caller.task else None
    return Result(about, blocks=blocks, then=then)


async def loaded_earlier(caller: Caller, db: Reader) -> list[str]:
    """The task's skills as they are now, the latest first. A summary is untrusted, so it cannot stand in for them."""
    texts, room = [], KEPT_CHARACTERS
    for name in dict.fromkeys(use.name for use in reversed(await skills.used_by(db, caller.own_task.id))):
        if (skill := await _named(caller, db, name)) and len(text := _as_instruction(skill)) <= room:
            texts.append(text)
            room -= len(text)
    return texts


async def _named(caller: Caller, db: Reader, name: str) -> Skill | None:
    return skills.by_name(await skills.in_use(db, caller.origin.space, name), _on_file(caller)).get(name)


def _as_instruction(skill: Skill) -> str:
    return tag("crewline", skill.body or skill.description, skill=skill.name)


async def _files_of(caller: Caller, skill: Skill) -> list[SkillFile]:
    if skill.kind == "folder":
        return await asyncio.to_thread(skill_folders.files_of, skill.name, Path(skill.place))
    for checkout in _checkouts(caller):
        if skill in checkout.standing.skills.found.skills:
            return await checkout.standing.skills.files_of(checkout.repo.mirror.git, skill)
    return []


def _text_of(skill: Skill, files: Sequence[SkillFile], path: str) -> str:
    if (file := next((each for each in files if each.path == os.path.normpath(path)), None)) is None:
        raise Refused(f"The skill {skill.name} has no file {path}. Loading it lists them.")
    text, warning, readable = decode(file.data, path)
    if not readable:
        raise Refused(warning)
    return f"{warning}\n{text}".strip()


def _copy(files: Sequence[SkillFile], folder: Folder, root: str) -> None:
    """Each task gets its own copy, so none can change a skill for the others."""
    for file in files:
        data, is_script = file.data, file.data.startswith(b"#!")
        with folder.writing(f"{root}/{file.path}") as copy:
            # A script that was saved on Windows would not start, and would have lost its mode.
            copy.write(data.replace(b"\r\n", b"\n") if is_script and data.partition(b"\n")[0].endswith(b"\r") else data)
            os.fchmod(copy.fileno(), 0o755 if file.executable or is_script else 0o644)
