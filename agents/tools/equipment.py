"""What every command of a task is given, beyond what its repository and its teammate grant."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agents.board import Principal
from agents.sandbox.grants import Grants
from agents.services import Services


async def equipped(services: Services, task_id: int, principal: Principal, grants: Grants) -> Grants:
    """Add the proxy, the workbench, the skills' folders and the time zone. The result serves any number of commands.

    The network is cut down to what the principal's role and `grants.foreign_code` allow.
    """
    team, common = services.settings.team, services.settings.sandbox
    return replace(
        grants,
        network=grants.network and principal.may("change_things") and not grants.foreign_code,
        toolchain=(*grants.toolchain, *common.toolchain),
        readable=await asyncio.to_thread(_skill_folders, team.skills) if team.skills else (),
        env={"TZ": team.timezone, **common.env, **grants.env},
    )


def _skill_folders(roots: Sequence[Path]) -> list[Path]:
    return [found.parent for root in roots for found in root.glob("*/SKILL.md")]
