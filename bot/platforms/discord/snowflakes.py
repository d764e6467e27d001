"""A Discord id begins with the time at which it was made."""

from datetime import UTC, datetime

from discord.utils import snowflake_time, time_snowflake


def time_of(snowflake: str) -> float:
    return snowflake_time(int(snowflake)).timestamp()


def last_id_before(time: float) -> int:
    return max(0, time_snowflake(datetime.fromtimestamp(time, UTC)) - 1)
