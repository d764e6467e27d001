"""The one table of commands. Menus, help, the command line and the reference are all made from it."""

from dataclasses import replace

from agents.board import Principal
from bot.commands import (
    hosts,
    money,
    notes,
    operations,
    parsing,
    people,
    reloading,
    requests,
    runbooks,
    running,
    schedules,
    search,
    skills,
    tasks,
    team,
    web,
)
from bot.commands.call import Answer, Call, Command, command
from router.failures import Refused
from router.inbox import files, inbox
from router.markdown.quoting import code
from router.platforms.protocol import MenuEntry, Option
from router.store import Tx
from router.text import did_you_mean


@command("[COMMAND]", "look", Option("command", "One to explain"))
async def help(call: Call) -> Answer:
    """List the commands."""
    if name := call.text.lower().lstrip("/!"):
        if not (found := lookup(name)):
            raise Refused(f"There is no command {code(f'/{name[:40]}')}.{suggestion(name)}")
        return Answer(f"{code(found.usage)}\n{found.summary}.", "asker")
    opening = "Write to me, or use a command; `/help COMMAND` explains one."
    if call.origin.address.platform == "slack":
        opening += f" In Slack, type them as {call.config.commands_on('slack')}."
    sections = [opening]
    for heading, group in GROUPS.items():
        # Anyone may try to pair, but only an admin has a use for it.
        if usable := [
            each for each in group if call.principal.may("manage_people" if each is people.pair else each.right)
        ]:
            sections.append("\n".join([f"**{heading}**", *(f"`/{each.name}` {each.summary}" for each in usable)]))
    return Answer("\n\n".join(sections), "asker")


@command("N", "look")
async def confirm(call: Call) -> Answer:
    """Run a command of yours that arrived late."""
    message = await inbox.get(call.db, parsing.number(call.text))
    # Only the original chat may confirm, or the answer could reveal here what only that chat may see.
    here = (call.origin.person, call.origin.address.place)
    sender = message and (message.origin.person, message.origin.address.place)
    if message is None or message.state != "unconfirmed" or sender != here:
        raise Refused("You have no such command waiting to be confirmed in this chat.")
    if isinstance(call.db, Tx):  # A slow command is run again outside the transaction, where it can only read.
        await inbox.mark(call.db, [message.id])
    name, text = parsing.split_command(message.content) or ("", "")
    principal = Principal(replace(message.origin, asked_at=call.origin.asked_at), call.principal.role)
    attached = await files.of_message(call.db, message.id)
    late = replace(call, principal=principal, text=text, files=attached, quoted=message.details.quoted)
    return replace(await run(name, late), confirmed=message)


GROUPS: dict[str, tuple[Command, ...]] = {
    "Get work done": (tasks.task, runbooks.run, schedules.schedule, tasks.cancel, tasks.retry, team.new),
    "See what is going on": (
        tasks.tasks,
        tasks.show,
        schedules.schedules,
        team.team,
        money.cost,
        operations.status,
        web.web,
    ),
    "Decide": (requests.inbox, requests.answer, requests.approve, requests.deny),
    "Teach and find": (search.search, notes.notes, skills.skills),
    "Manage people": (people.whoami, hosts.hosts, people.people, people.pair),
    "Run the service": (
        operations.pause,
        operations.resume,
        reloading.reload,
        money.lift,
        operations.outbox,
        operations.audit,
    ),
}
LISTED: list[Command] = [*(each for group in GROUPS.values() for each in group), help]
COMMANDS = {each.name: each for each in (*LISTED, confirm)}
MENU = [MenuEntry(each.name, each.summary, each.options) for each in LISTED]


def lookup(name: str) -> Command | None:
    return COMMANDS.get(parsing.ALIASES.get(name, name))


def suggestion(name: str) -> str:
    return did_you_mean(name, COMMANDS, "`/{}`")


async def run(name: str, call: Call) -> Answer:
    if found := lookup(name):
        return await running.run(found, call)
    text = f"There is no command {code(f'/{name}')}.{suggestion(name)} `/help` lists them."
    return Answer(text, "asker", refused=True)
