"""Who is in the user groups that the config allows, cached so that no message waits for Slack."""

import asyncio
from collections.abc import Sequence

from bot.platforms.slack.api import Api
from router.failures import log
from router.platforms.protocol import Forbidden, Rejected, SendError

REFRESH_SECONDS = 300.0
GROUP_FIX = "In slack.allow_groups, use the group's id, which starts with S, rather than its @handle."


async def members(api: Api, group: str) -> list[str]:
    return list((await api.paced("usergroups.users.list", usergroup=group)).get("users") or ())


class Groups:
    def __init__(self, api: Api, allowed: Sequence[str]) -> None:
        self._api, self._allowed = api, allowed
        self.of_user: dict[str, tuple[str, ...]] = {}

    async def refresh(self) -> None:
        fresh: dict[str, tuple[str, ...]] = {}
        for group in self._allowed:
            try:
                for user in await members(self._api, group):
                    fresh[user] = (*fresh.get(user, ()), group)
            except (Rejected, Forbidden) as error:
                log.warning("slack user group counts as empty", group=group, error=str(error), fix=GROUP_FIX)
        self.of_user.clear()
        self.of_user.update(fresh)

    async def keep_fresh(self) -> None:
        while self._allowed:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                await self.refresh()
            except SendError as error:
                log.warning("slack user groups were not refreshed", error=str(error))
