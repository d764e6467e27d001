"""Asking Slack who has left a channel or a user group, or has been deactivated."""

from collections.abc import AsyncIterator, Collection, Sequence

from bot.platforms.slack.api import Api, MissingScope, paginate
from bot.platforms.slack.events import is_dm
from bot.platforms.slack.groups import members
from router.http.client import Json
from router.messages import Departure
from router.platforms.pacing import Limit
from router.platforms.protocol import Forbidden

# Slack allows 100 lookups a minute. The rest are left for the names that messages wait for.
LOOKUPS = Limit("deactivated", 30, 60)


async def left_chat(api: Api, chat: str, users: Sequence[str]) -> AsyncIterator[Departure]:
    listed = paginate(api.paced, "conversations.members", "members", channel=chat)
    present = set(users) if is_dm(chat) else {str(user) async for user in listed}
    for user in users:
        if user not in present:
            yield Departure(user, "chat", chat)
    async for departure in _deactivated(api, present.intersection(users)):
        yield departure


async def left_group(api: Api, group: str, users: Sequence[str]) -> AsyncIterator[Departure]:
    present = set(await members(api, group))
    for user in users:
        if user not in present:
            yield Departure(user, "group", group)
    async for departure in _deactivated(api, present.intersection(users)):
        yield departure


async def _deactivated(api: Api, users: Collection[str]) -> AsyncIterator[Departure]:
    """Slack may go on listing a deactivated account as a member."""
    for user in users:
        await api.pacer.wait([LOOKUPS])
        try:
            account: Json = (await api.paced("users.info", user=user)).get("user", Json())
        except MissingScope:  # `users:read` is optional.
            return
        except Forbidden:  # Such as `user_not_found`, which must not hide the others.
            continue
        if account.get("deleted"):
            yield Departure(user, "account")
