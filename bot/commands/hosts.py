"""Listing, allowing and withdrawing the hosts that teammates may read from."""

from agents.egress import allowed
from agents.egress.allowed import AllowedHost
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged
from bot.commands.parsing import Usage
from bot.commands.people import space_name
from router.access import names
from router.failures import Refused
from router.markdown.quoting import code, literal
from router.platforms.protocol import Option
from router.text import moment

NONE = "No host is allowed. A teammate can ask for one, and an admin can send `/hosts allow HOST`."


@command("[allow HOST|withdraw HOST]", "ask_for_work", Option("change", "allow HOST, or withdraw HOST"))
async def hosts(call: Call) -> Answer:
    """List the hosts that teammates may read from, or change them."""
    page, text = parsing.page_of(call.text)
    match text.split():
        case []:
            entries = await allowed.visible(call.db, call.principal)
            lines = [await _line(call, each) for each in entries[: (page + 1) * PAGE + 1]]
            lines += [
                f"{code(host)} by {code(key)}" for host, key in allowed.from_the_config(call.config, call.principal)
            ]
            return paged("/hosts", page, lines[page * PAGE :], NONE)
        case [action, typed] if action.lower() == "allow":
            call.principal.require("operate", "allow a host")
            if not call.origin.user:
                raise Refused("Send this in the chat that it is for, or add the host to `[sandbox] allow_hosts`.")
            await allowed.allow(call.tx, call.origin.person, host := _host(typed), call.origin.space)
            return Answer(f"Work in this space may now read from {code(host)}.")
        case [action, typed] if action.lower() in ("withdraw", "remove"):
            call.principal.require("operate", "withdraw a host")
            gone = [await allowed.withdraw(call.tx, call.principal, number) for number in await _numbers(call, typed)]
            return Answer("\n".join([f"Withdrew {code(each.host)} from {await _scope(call, each)}." for each in gone]))
    raise Usage()


def _host(typed: str) -> str:
    """Chats turn a typed host into a link, so a scheme is forgiven."""
    return allowed.checked(typed.strip("`<>").removeprefix("https://").removeprefix("http://").removesuffix("/"))


async def _numbers(call: Call, typed: str) -> list[int]:
    if typed.isdecimal():
        return [parsing.number(typed)]
    for host, key in allowed.from_the_config(call.config, call.principal):
        if host == typed.lower():
            raise Refused(f"{code(host)} is allowed by {code(key)} in the config. Change it there.")
    host = _host(typed)
    if numbers := [each.id for each in await allowed.visible(call.db, call.principal) if each.host == host]:
        return numbers
    raise Refused(f"{code(host)} has not been allowed here. `/hosts` lists those that have.")


async def _scope(call: Call, entry: AllowedHost) -> str:
    if entry.task_id:
        return f"#{entry.task_id}"
    return await space_name(call, entry.space)


async def _line(call: Call, entry: AllowedHost) -> str:
    when = moment(entry.at, call.config.team.timezone)
    who = (await names.of(call.db, call.access, [entry.person]))[entry.person]
    return f"[{entry.id}] {code(entry.host)} for {await _scope(call, entry)}, by {literal(who)} on {when}"
