"""The Bolt app, which passes each event to its parser and acknowledges it once it is stored."""

import re
from collections.abc import Awaitable, Callable

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError
from slack_sdk.web.async_client import AsyncWebClient

from bot.platforms.slack.api import SILENT
from bot.platforms.slack.events import EventParser
from bot.platforms.slack.manifest import SHORTCUT
from router.http.client import Json
from router.messages import Departure, Message

ANY = re.compile("")
Store = Callable[[Callable[[], Message | Departure | None]], Awaitable[None]]
"""Runs a parser, and stores what it gives."""


def build_app(client: AsyncWebClient, parser: EventParser, store: Store) -> AsyncApp:
    def listener(parse: Callable[[Json], Message | Departure | None]) -> Callable[..., Awaitable[None]]:
        async def store_then_ack(body: Json, ack: AsyncAck) -> None:
            await store(lambda: parse(body))
            await ack()

        return store_then_ack

    app = AsyncApp(
        name="slack_bolt",
        client=client,
        logger=SILENT,
        authorize=_authorize,
        process_before_response=True,  # By default Bolt acknowledges an event before its listener runs.
        raise_error_for_unhandled_request=True,
        attaching_conversation_kwargs_enabled=False,  # Replies go through the outbox, so `say` is not needed.
    )
    app.event(ANY)(listener(parser.event))
    app.command(ANY)(listener(parser.command))
    app.block_action(ANY)(listener(parser.press))
    app.message_shortcut(SHORTCUT)(listener(parser.shortcut))
    app.error(_on_error)
    return app


async def _authorize() -> AuthorizeResult:
    """Bolt's default calls `auth.test`, and if that fails it acknowledges the event without running a listener."""
    return AuthorizeResult(enterprise_id=None, team_id=None)


async def _on_error(error: Exception, body: Json) -> BoltResponse:
    """Acknowledge the kinds of request that crewline does not use, and raise the errors that Bolt would only log."""
    if not isinstance(error, BoltUnhandledRequestError):
        raise error
    if body.get("type") in (None, "event_callback"):
        raise ValueError("an event without a type, or a command without a name")
    return BoltResponse(status=200)
