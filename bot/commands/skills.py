"""Listing, showing, restoring and deleting skills."""

import re

from agents.board import skills as visible_skills
from agents.knowledge.skill_format import MAX_DESCRIPTION, Skill, as_name
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged
from bot.commands.parsing import Usage
from bot.commands.people import space_name
from router.markdown.quoting import code, fenced, literal
from router.messages.origin import PRIVATE_THREAD
from router.platforms.protocol import Option
from router.text import moment, one_line

NO_SKILLS = 'There are no skills. Teach one by writing to me: "Remember how we release: …".'
SPACE = re.compile(rf"(?:^|\s)space:(\S+?{PRIVATE_THREAD}\S+|\S+)", re.IGNORECASE)
SHOWN_VERSIONS, SHOWN_PROBLEMS = 10, 10


@command(
    "[show NAME [VERSION]|restore NAME VERSION|delete NAME] [space:team]",
    "look",
    Option("action", "show NAME, restore NAME VERSION, or delete NAME"),
)
async def skills(call: Call) -> Answer:
    """List, show, restore or delete skills."""
    page, text = parsing.page_of(call.text)
    space = ("" if named[1].lower() == "team" else named[1]) if (named := SPACE.search(text)) else None
    match (typed := SPACE.sub("", text).split()) and [typed[0].lower(), *typed[1:]]:
        case [] | ["list"]:
            return await _listing(call, page)
        case ["restore", name, version]:
            skill = await visible_skills.restore(call.tx, call.principal, name, _version(version), space)
            return Answer(
                f"Version {skill.version} of {code(skill.name)} is in use again, for {await _whose(call, skill)}."
            )
        case ["delete" | "remove", name]:
            skill = await visible_skills.delete(call.tx, call.principal, name, space)
            undo = code(f"/skills restore {skill.name} {skill.version}" + (f" {named[0].strip()}" if named else ""))
            return Answer(f"Deleted {code(skill.name)} for {await _whose(call, skill)}. {undo} brings it back.")
        case ["restore" | "delete" | "remove", *_] | ["show"]:
            raise Usage()
        case ["show", name, *rest] | [name, *rest] if len(rest) < 2:
            return await _show(call, as_name(name), _version(rest[0]) if rest else None, space)
    raise Usage()


def _version(text: str) -> int:
    return parsing.number(text.lower().removeprefix("v"))


async def _whose(call: Call, skill: Skill) -> str:
    return await space_name(call, skill.place) if skill.place else "the whole team"


async def _line(call: Call, skill: Skill, length: int = 150) -> str:
    about = f"{await _whose(call, skill)}, version {skill.version}" if skill.version else literal(skill.source)
    about += "" if skill.in_use else ", not in use"
    return f"{code(skill.name)} ({about}): {literal(one_line(skill.description, length))}"


async def _listing(call: Call, page: int) -> Answer:
    call.leave_the_transaction()
    on_file = await visible_skills.on_file(call.config, call.principal)
    every = [*await visible_skills.taught(call.db, call.principal), *on_file.skills]
    lines = [f"Skipped {literal(problem)}" for problem in on_file.problems[:SHOWN_PROBLEMS]]
    every.sort(key=lambda skill: (not skill.in_use, skill.name))
    lines += [await _line(call, skill) for skill in every[: (page + 1) * PAGE + 1]]
    return paged("/skills", page, lines[page * PAGE :], NO_SKILLS)


async def _show(call: Call, name: str, version: int | None, space: str | None) -> Answer:
    call.leave_the_transaction()
    on_file = await visible_skills.on_file(call.config, call.principal)
    taught = await visible_skills.taught(call.db, call.principal)
    replaced = any(each.name == name and each.in_use and each.place in ("", call.origin.space) for each in taught)
    for skill in on_file.skills:
        if skill.name == name and not (replaced or version) and space is None:
            return Answer(await _in_full(call, skill))
    versions = await visible_skills.versions(call.db, call.principal, name, space)
    current = next((each for each in versions if each.in_use), versions[0])
    history = [
        f"Version {each.version}{' (in use)' * each.in_use}: {moment(each.at, call.config.team.timezone)}, "
        f"from {literal(each.author)}, approved by {literal(each.approver)}"
        for each in versions[:SHOWN_VERSIONS]
    ]
    shown = current if version is None else visible_skills.numbered(versions, version)
    return Answer("\n".join([await _in_full(call, shown), *history]))


async def _in_full(call: Call, skill: Skill) -> str:
    return f"{await _line(call, skill, MAX_DESCRIPTION)}\n{fenced(skill.body)}"
