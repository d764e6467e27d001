"""Every chat command, from its text to its committed answer."""

import time
from dataclasses import replace
from functools import partial

from agents.board import Principal
from agents.board.permissions import LEAST_ROLE
from benchmarks.harness import IN_A_GROUP, Timings, crew_on, register, typical
from benchmarks.wide import samples
from bot.commands.call import Call
from bot.commands.running import run_directly
from bot.commands.table import COMMANDS
from router.access import Role
from router.messages import Address
from tests.support.crew import Crew

TITLE = "As a member in a group / a member in a DM / an admin in a DM"
IN_A_DM = replace(IN_A_GROUP, address=Address("slack", "", "D0"), space=IN_A_GROUP.person, private=True)
ADMIN = replace(IN_A_DM, space="slack:U000000", person="slack:U000000", user="U000000")
VIEWERS = (Principal(IN_A_GROUP, Role.member), Principal(IN_A_DM, Role.member), Principal(ADMIN, Role.admin))


def _needs_an_admin(name: str, text: str) -> bool:
    return LEAST_ROLE[COMMANDS[name].right] is Role.admin or name == "pair" or (name == "team" and bool(text))


async def measure(url: str, runs: int) -> Timings:
    timings: Timings = {}
    async with crew_on(url, **samples.CONFIG) as crew:
        await register(crew)
        for name, text in samples.SAMPLES:
            timings[f"`/{samples.label(name, text)}`"] = [
                await typical(runs, partial(_once, crew, principal, name, text))
                if principal.role is Role.admin or not _needs_an_admin(name, text)
                else None
                for principal in VIEWERS
            ]
    return timings


async def _once(crew: Crew, principal: Principal, name: str, text: str) -> float:
    text, access = await samples.prepared(crew.db, principal.origin, name, text), crew.config.access()
    started = time.perf_counter()
    answer = await run_directly(crew.db, COMMANDS[name], Call(crew.db, crew.config, access, principal, text))
    took = (time.perf_counter() - started) * 1000
    if answer.refused:
        raise RuntimeError(f"/{name} {text} was refused, so its work was not timed: {answer.text}")
    return took
