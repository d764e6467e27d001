"""Looking at skills, restoring them and deleting them, as far as a person may."""

import asyncio

from agents.board.permissions import Principal
from agents.config.settings import CrewSettings
from agents.knowledge import skill_folders, skills
from agents.knowledge.skill_format import Found, Skill, as_name
from agents.repos import skills as repo_skills
from agents.repos.mirror import Mirror
from router.access import audit
from router.failures import Refused
from router.store import Reader, Tx
from router.text import did_you_mean


async def taught(db: Reader, principal: Principal) -> list[Skill]:
    """The skills from chat, each at its version in use. A deleted one is there too, so that it can be restored."""
    principal.require("look", "see skills")
    return await skills.latest(db, None if principal.sees_all else principal.origin.space)


async def in_folders(settings: CrewSettings, principal: Principal) -> Found:
    """This reads files, so call it outside a transaction. The problems name paths on the host, and are for admins."""
    principal.require("look", "see skills")
    found = await asyncio.to_thread(skill_folders.scan, settings.team.skills)
    return found if principal.may("operate") else Found(found.skills)


async def on_file(settings: CrewSettings, principal: Principal) -> Found:
    """Those in folders, and then those of the repositories that are open here. Call it outside a transaction."""
    found = await in_folders(settings, principal)
    for name, repo in settings.repos.items():
        if principal.sees_all or principal.may_use(repo.spaces):
            own = await repo_skills.last_read(Mirror(name, repo, settings.team.workspace / "mirrors").git)
            problems = (f"{name}: {problem}" for problem in own.problems)
            found = Found((*found.skills, *own.skills), (*found.problems, *problems))
    return found


async def versions(db: Reader, principal: Principal, name: str, space: str | None = None) -> list[Skill]:
    """The newest first. `space` is empty for the team's skill, or None for the nearest of that name."""
    name, visible = as_name(name), await taught(db, principal)
    named = [skill for skill in visible if skill.name == name and space in (None, skill.place)]
    near = [skill for skill in named if skill.place in ("", principal.origin.space)]
    if not named:
        hint = did_you_mean(name, {skill.name for skill in visible} - {name})
        raise Refused(f"No skill named {name} was taught here.{hint} `/skills` lists them.")
    if not near and len(named) > 1:
        raise Refused(f"Several spaces have a skill named {name}. Say which, as in `space:{named[0].place}`.")
    return await skills.versions(db, (near or named)[0].place, name)


def numbered(all_versions: list[Skill], version: int) -> Skill:
    if found := next((skill for skill in all_versions if skill.version == version), None):
        return found
    raise Refused(f"{all_versions[0].name} has no version {version}. Its latest is {all_versions[0].version}.")


async def restore(tx: Tx, principal: Principal, name: str, version: int, space: str | None = None) -> Skill:
    principal.require("operate", "restore a skill")
    skill = numbered(await versions(tx, principal, name, space), version)
    await skills.put_in_use(tx, skill.place, skill.name, version)
    await _record(tx, principal, "restored a skill", skill)
    return skill


async def delete(tx: Tx, principal: Principal, name: str, space: str | None = None) -> Skill:
    """Agents no longer get it. Its versions stay, so this can be undone."""
    principal.require("operate", "delete a skill")
    skill = next((each for each in await versions(tx, principal, name, space) if each.in_use), None)
    if skill is None:
        raise Refused(f"{as_name(name)} is deleted already.")
    await skills.put_in_use(tx, skill.place, skill.name, None)
    await _record(tx, principal, "deleted a skill", skill)
    return skill


async def _record(tx: Tx, principal: Principal, action: str, skill: Skill) -> None:
    detail = f"{skill.name}, version {skill.version}, of {skill.place or 'the whole team'}"
    await audit.record(tx, principal.origin.person, action, skill.place or principal.origin.space, detail)
