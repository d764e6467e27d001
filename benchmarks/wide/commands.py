"""Every chat command, from its text to its committed answer."""

import time
from dataclasses import replace
from functools import partial

from agents.board.permissions import Viewer
from benchmarks.harness import IN_A_GROUP, Timings, crew_on, enlist, typical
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
VIEWERS = (Viewer(IN_A_GROUP, Role.member), Viewer(IN_A_DM, Role.member), Viewer(ADMIN, Role.admin))


def _needs_an_admin(name: str, text: str) -> bool:
    return COMMANDS[name].role == "admin" or name == "pair" or (name == "team" and bool(text))


async def measure(url: str, runs: int) -> Timings:
    timings: Timings = {}
    async with crew_on(url, **samples.CONFIG) as crew:
        await enlist(crew)
        for name, text in samples.SAMPLES:
            timings[f"`/{samples.label(name, text)}`"] = [
                await typical(runs, partial(_once, crew, viewer, name, text))
                if viewer.role is Role.admin or not _needs_an_admin(name, text)
                else None
                for viewer in VIEWERS
            ]
    return timings


async def _once(crew: Crew, viewer: Viewer, name: str, text: str) -> float:
    text, access = await samples.prepared(crew.db, viewer.origin, name, text), crew.config.access()
    started = time.perf_counter()
    answer = await run_directly(crew.db, COMMANDS[name], Call(crew.db, crew.config, access, viewer, text))
    took = (time.perf_counter() - started) * 1000
    if answer.refused:
        raise RuntimeError(f"/{name} {text} was refused, so its work was not timed: {answer.text}")
    return took
