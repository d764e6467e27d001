"""Asking Discord who has left a server, lost a role, or can no longer see a channel.

Its events for these need the privileged Server Members intent. Looking up one member does not.
"""

from collections.abc import AsyncIterator, Sequence

from discord import Permissions

from bot.platforms.discord.rest import UNKNOWN_MEMBER, UNKNOWN_USER, Json, Rest, code_of
from bot.platforms.retrying import with_retries
from router.messages import Departure
from router.platforms.pacing import Limit
from router.platforms.protocol import Rejected

LOOKUPS = Limit("discord:members", 5, 1)
MAX_GUILDS = 200


async def roles_of(rest: Rest, guild: str, user: str) -> tuple[str, ...] | None:
    """None for someone who is not in the server."""
    try:
        return tuple((await with_retries(rest.call, "GET", "/guilds/{}/members/{}", guild, user))["roles"])
    except Rejected as error:
        if code_of(error) in (UNKNOWN_MEMBER, UNKNOWN_USER):
            return None
        raise


async def left_channel(rest: Rest, channel_id: str, users: Sequence[str]) -> AsyncIterator[Departure]:
    channel = await rest.call("GET", "/channels/{}", channel_id)
    if not channel.get("guild_id"):
        return  # No one leaves a DM.
    guild = await rest.call("GET", "/guilds/{}", channel["guild_id"])
    for user in users:
        await rest.pacer.wait([LOOKUPS])
        roles = await roles_of(rest, guild["id"], user)
        if roles is None or not _can_view(guild, channel, user, roles):
            yield Departure(user, "chat", channel_id)


async def lost_role(rest: Rest, role: str, users: Sequence[str]) -> AsyncIterator[Departure]:
    guild = await _guild_with(rest, role)
    for user in users:
        await rest.pacer.wait([LOOKUPS])
        if not guild or role not in (await roles_of(rest, guild, user) or ()):
            yield Departure(user, "group", role)


async def _guild_with(rest: Rest, role: str) -> str:
    """Empty if the role has been deleted."""
    guilds = await rest.call("GET", "/users/@me/guilds", limit=MAX_GUILDS)
    for guild in guilds:
        await rest.pacer.wait([LOOKUPS])
        if any(each["id"] == role for each in (await rest.call("GET", "/guilds/{}", guild["id"]))["roles"]):
            return str(guild["id"])
    if not 0 < len(guilds) < MAX_GUILDS:
        raise Rejected("the role's server is not among those that Discord lists")
    return ""


def _can_view(guild: Json, channel: Json, user: str, roles: Sequence[str]) -> bool:
    """The server's permissions, then the channel's overrides for everyone, for the person's roles, and for them."""
    everyone, granted = guild["id"], 0
    for role in guild["roles"]:
        if role["id"] in (everyone, *roles):
            granted |= int(role["permissions"])
    if user == guild["owner_id"] or Permissions(granted).administrator:
        return True
    for ids in ([everyone], roles, [user]):
        overrides = [each for each in channel.get("permission_overwrites") or () if each["id"] in ids]
        for override in overrides:
            granted &= ~int(override["deny"])
        for override in overrides:
            granted |= int(override["allow"])
    return Permissions(granted).view_channel
