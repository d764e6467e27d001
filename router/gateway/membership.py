"""Asking a platform who has left the chats and groups that let them in.

Events alone are not enough: Discord sends none without a privileged intent, and Slack drops those of a long downtime.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NoReturn

from router.access import Access, membership
from router.failures import Misconfigured, log
from router.http.client import PARSE_ERRORS
from router.messages import Departure
from router.platforms.protocol import KnowsGroups, KnowsMembers, SendError
from router.store import Database, retry_on_store_error

CHECK_SECONDS = 300.0


async def keep_checking(
    db: Database, access: Access, name: str, platform: KnowsMembers, left: Callable[[Departure], Awaitable[None]]
) -> NoReturn:
    while True:
        wanted = await retry_on_store_error(lambda: membership.to_check(db.slow, access, name))
        for (kind, its_id), users in wanted.items():
            ask = platform.left_group if kind == "group" and isinstance(platform, KnowsGroups) else platform.left_chat
            try:
                async for departure in ask(its_id, sorted(users)):
                    await left(departure)
            except (SendError, Misconfigured, *PARSE_ERRORS) as error:  # No one loses a role over an outage.
                log.warning("could not check who has left", platform=name, where=its_id, error=str(error))
        await asyncio.sleep(CHECK_SECONDS)
