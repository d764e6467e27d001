"""A Discord id begins with the time at which it was made."""

from discord.utils import DISCORD_EPOCH


def time_of(snowflake: str) -> float:
    return ((int(snowflake) >> 22) + DISCORD_EPOCH) / 1000


def last_id_before(time: float) -> int:
    return max(0, ((int(time * 1000) - DISCORD_EPOCH) << 22) - 1)
