"""What every command of a task is given, beyond what its repository and its teammate grant."""

from dataclasses import replace

from agents.board import Principal
from agents.egress.policy import Policy
from agents.egress.wiring import proxy_for_commands
from agents.sandbox.grants import Grants
from agents.services import Services


async def equipped(services: Services, task_id: int, principal: Principal, grants: Grants) -> Grants:
    """Add the proxy, the workbench and the time zone. The result serves any number of commands.

    The network is cut down to what the principal's role and `grants.foreign_code` allow.
    """
    grants = await _with_the_basics(
        services, Policy(services.db, services.settings, principal, task_id, grants), grants
    )
    if not services.settings.sandbox.setup:
        return grants
    await prepare_workbench(services)
    return services.workbench.added_to(grants)


async def prepare_workbench(services: Services) -> None:
    if services.settings.sandbox.setup and not services.workbench.ready:
        policy = Policy(services.db, services.settings, None, 0, Grants())
        await services.workbench.prepare(await _with_the_basics(services, policy, Grants()))


async def _with_the_basics(services: Services, policy: Policy, grants: Grants) -> Grants:
    common = services.settings.sandbox
    return replace(
        grants,
        network=policy.unrestricted,
        proxy=None if policy.unrestricted else await proxy_for_commands(services.db, policy),
        toolchain=(*grants.toolchain, *common.toolchain),
        env={"TZ": services.settings.team.timezone, **common.env, **grants.env},
    )
