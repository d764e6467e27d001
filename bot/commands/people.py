"""Who people are, letting them in, and removing them."""

from agents.automation.schedules import storage
from agents.board.permissions import allows
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged, private_audience
from bot.commands.parsing import Usage
from router.access import Role, audit, mentions, names
from router.access import people as stored
from router.failures import Refused
from router.markdown.quoting import code, literal
from router.outbox import outbox
from router.platforms.protocol import Option
from router.text import did_you_mean, plural


@command("", "look")
async def whoami(call: Call) -> Answer:
    """Show your id, role and space."""
    origin = call.origin
    lines = [f"You are {code(origin.person)}, {call.principal.role.phrase}."]
    lines += [f"Your id here is {code(origin.user)}."] if origin.user else []
    lines.append(f"This chat is {code(origin.address.place)}, in the space {code(origin.space)}.")
    return Answer(" ".join(lines), "asker")


def _role(word: str) -> Role:
    if word.lower() not in ("viewer", "member", "admin"):
        raise Usage("The role is viewer, member or admin.")
    return Role[word.lower()]


@command("CODE [ROLE]", "pair", Option("code", "The code, then a role if not member", required=True))
async def pair(call: Call) -> Answer:
    """Let in the person who was given a code."""
    *pieces, last = call.text.split() or [""]
    role, typed = (_role(last), "".join(pieces)) if last.lower() in Role.__members__ else (Role.member, call.text)
    if not typed:
        raise Usage()
    person = call.origin.person
    if call.origin.user and await stored.is_first_admin_code(call.db, call.access, typed):
        await stored.set_role(call.tx, person, Role.admin)
        await audit.record(call.tx, person, "became the first admin", call.origin.space)
        return Answer("You are now an admin. `/help` lists what you can do.", "asker")
    if not call.principal.may("manage_people"):
        raise Refused(stored.NOT_THE_FIRST_CODE)
    holder = await stored.holder_of(call.db, typed)
    await _set_role(call, holder["person"], role)
    for welcome in call.access.direct_chats([holder["person"]]):
        text = f"You are in, as {role.phrase}. `/help` lists what you can do."
        await outbox.add(call.tx, welcome, welcome.reply(text, audience="direct"))
    return Answer(f"{literal(holder['name'])} {code(holder['person'])} is now {role.phrase}.".strip())


async def _set_role(call: Call, person: str, role: Role) -> None:
    if call.access.listed.get(person) is Role.admin:
        raise Refused(f"{code(person)} is an admin by the config. Change it there.")
    await stored.set_role(call.tx, person, role)
    await audit.record(call.tx, call.origin.person, "set a role", call.origin.space, f"{person}: {role.name}")


async def _everyone(call: Call) -> dict[str, str]:
    listed = {
        person: name * (name != person)
        for person, name in (await names.of(call.db, call.access, call.access.listed)).items()
    }
    return listed | {row["person"]: row["name"] or listed.get(row["person"], "") for row in await stored.known(call.db)}


async def space_name(call: Call, space: str) -> str:
    """As Markdown."""
    if space == call.origin.space:
        return "this space"
    return literal((await names.of_spaces(call.db, call.access, [space]))[space])


async def person_named(call: Call, typed: str) -> str:
    """Find a person by their name in the config, by `platform:id`, or by their id on this platform."""
    typed, everyone = mentions.MENTION.sub(r"\2", typed).lstrip("@"), await _everyone(call)
    for candidate in (typed, typed.lower(), f"{call.origin.address.platform}:{typed}"):
        if (person := call.access.person(candidate)) in everyone or call.access.is_machine(person):
            return person
    if typed.partition(":")[0] in call.config.platforms and typed.partition(":")[2]:
        return typed
    hint = did_you_mean(typed, everyone) if call.origin.private else ""
    raise Refused(f"I do not know {code(typed)}.{hint} Give `platform:id`, as `/whoami` shows it.")


@command("[set PERSON ROLE|remove PERSON]", "manage_people", Option("change", "set PERSON ROLE, or remove PERSON"))
async def people(call: Call) -> Answer:
    """List people, or change their roles."""
    page, text = parsing.page_of(call.text)
    match mentions.MENTION.sub(r"\2", text).split():
        case []:
            shown = sorted((await _everyone(call)).items())[page * PAGE :][: PAGE + 1]
            lines = [
                f"{code(person)} {literal(name)}".strip() + f": {(await call.access.role(call.db, person)).name}"
                for person, name in shown
            ]
            return paged("/people", page, lines, "", private_audience(call))
        case [action, typed, word] if action.lower() == "set":
            person, role = await person_named(call, typed), _role(word)
        case [action, typed] if action.lower() == "remove":
            person, role = await person_named(call, typed), Role.stranger
        case _:
            raise Usage()
    await _set_role(call, person, role)
    text = f"{literal(await names.with_id(call.db, call.access, person))} is now {role.phrase}."
    if allows(role, "ask_for_work"):
        return Answer(text)
    paused = await storage.pause_all_of(call.tx, person, "its owner is no longer a member")
    return Answer(f"{text} {plural(paused, 'schedule')} of theirs stopped." if paused else text)
