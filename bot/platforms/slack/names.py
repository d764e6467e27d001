"""The names of people and channels, which Slack's events leave out."""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple, TypeVar

from bot.platforms.caching import LruCache
from bot.platforms.slack.api import Api, MissingScope, limit_of
from router.failures import Misconfigured, log
from router.http.client import PARSE_ERRORS, Json
from router.platforms.protocol import SendError

T = TypeVar("T")

WAIT_SECONDS = 1.0
"""Slack wants an acknowledgement within 3 s. After this long, a message goes on without the names that it lacks."""
KEEP_SECONDS, RETRY_SECONDS = 6 * 3600, 300
CACHED, MAX_LOOKUPS = 20_000, 50


def name_in(profile: Json) -> str:
    return str(profile.get("display_name") or profile.get("real_name") or profile.get("name") or "")


class Known(NamedTuple):
    name: str = ""
    internal: bool = False
    """A person of the bot's Enterprise Grid organisation, or a channel that no other organisation shares."""


class Names:
    """Parsing stays synchronous: an unknown id reads as nameless, and `parsed` looks it up and parses again."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: LruCache[tuple[Known, float]] = LruCache(CACHED)
        """What is known of each id, and when to ask again."""
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._missed: set[asyncio.Task[None]] = set()
        self._no_scope_until: dict[str, float] = {}
        self._in_order = asyncio.Lock()

    def of(self, slack_id: str) -> Known:
        """A person or a channel."""
        known, method = self._known.get(slack_id), _method(slack_id)
        due = max(known[1] if known else 0, self._no_scope_until.get(method, 0)) <= time.monotonic()
        room = len(self._lookups) < MAX_LOOKUPS and self._api.pacer.has_spare([limit_of(method)])
        if due and room and slack_id not in self._lookups:
            self._lookups[slack_id] = asyncio.create_task(self._look_up(slack_id))
        if not known and slack_id in self._lookups:
            self._missed.add(self._lookups[slack_id])
        return known[0] if known else Known()

    async def parsed(self, parse: Callable[[], T], *, in_order: bool = True) -> T:
        """The result of `parse`, with the names that arrive in time. Calls return in the order in which they start."""
        self._missed = missed = set[asyncio.Task[None]]()
        result, deadline = parse(), time.monotonic() + WAIT_SECONDS
        self._missed = set()
        async with self._in_order if in_order else nullcontext():
            if not missed:
                return result
            await asyncio.wait(missed, timeout=max(0, deadline - time.monotonic()))
            return parse()

    async def close(self) -> None:
        for lookup in (lookups := list(self._lookups.values())):
            lookup.cancel()
        await asyncio.gather(*lookups, return_exceptions=True)

    async def _look_up(self, slack_id: str) -> None:
        try:
            self._known.put(slack_id, (await self._ask(slack_id), time.monotonic() + KEEP_SECONDS))
        except MissingScope:  # `crewline doctor` says what to add.
            self._no_scope_until[_method(slack_id)] = time.monotonic() + RETRY_SECONDS
        except (SendError, Misconfigured, *PARSE_ERRORS) as error:
            log.info("slack did not give a name", id=slack_id, error=str(error))
            earlier = self._known.get(slack_id)
            self._known.put(slack_id, (earlier[0] if earlier else Known(), time.monotonic() + RETRY_SECONDS))
        finally:
            del self._lookups[slack_id]

    async def _ask(self, slack_id: str) -> Known:
        if (method := _method(slack_id)) == "conversations.info":
            channel: Json = (await self._api.paced(method, channel=slack_id)).get("channel", Json())
            return Known("" if channel.get("is_mpim") else name_in(channel), channel.get("is_ext_shared") is False)
        user: Json = (await self._api.paced(method, user=slack_id)).get("user", Json())
        organisation = user.get("enterprise_user", {}).get("enterprise_id")
        colleague = bool(organisation) and organisation == (await self._api.identity()).organisation
        return Known(name_in(user.get("profile", {})) or name_in(user), colleague)


def _method(slack_id: str) -> str:
    return "users.info" if slack_id.startswith(("U", "W")) else "conversations.info"
