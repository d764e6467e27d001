"""Slack's Web API: one try for each call, with every failure turned into the router's errors."""

import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from bot.config.platforms import SlackSettings
from router.failures import Misconfigured
from router.http.client import NETWORK_ERRORS, Json, fetch, new_session, outcome_of
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import Forbidden, Gone, NotSent, Rejected, SendError, Throttled, UnknownOutcome

Call = Callable[..., Awaitable[AsyncSlackResponse]]

PAGE = 200
# The SDK logs whole events, response URLs and socket tickets. Its failures are raised, so no log is needed.
SILENT = logging.Logger("slack_sdk", logging.CRITICAL + 1)

PER_MINUTE = {
    "chat.delete": 50,
    "chat.postEphemeral": 100,
    "chat.update": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.members": 100,
    "conversations.open": 50,
    "conversations.replies": 50,
    "files.completeUploadExternal": 100,
    "files.delete": 50,
    "files.getUploadURLExternal": 100,
    "files.info": 100,
    "reactions.add": 50,
    "usergroups.users.list": 20,
    "users.conversations": 20,
    "users.info": 100,
}

# Any error that is not named here is `Rejected`.
OUTCOMES: dict[str, type[SendError]] = {
    code: outcome
    for outcome, codes in {
        UnknownOutcome: "internal_error fatal_error request_timeout service_unavailable",
        NotSent: "team_added_to_org org_login_required",
        Gone: "message_not_found thread_not_found cannot_reply_to_message cant_update_message edit_window_closed"
        " restricted_action_thread_locked restricted_action_non_threadable_channel",
        Forbidden: "channel_not_found not_in_channel is_archived no_permission access_denied ekm_access_denied"
        " restricted_action restricted_action_read_only_channel restricted_action_thread_only_channel"
        " posting_to_channel_denied user_not_in_channel user_not_found user_disabled cannot_dm_bot"
        " messages_tab_disabled",
    }.items()
    for code in codes.split()
}
THROTTLED = {"ratelimited", "rate_limited", "message_limit_exceeded"}
BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
}
FIXES = {
    "bot_token": "Set slack.bot_token, or SLACK_BOT_TOKEN, to the xoxb- token on the app's OAuth & Permissions page.",
    "app_token": "Set slack.app_token, or SLACK_APP_TOKEN, to an xapp- token with the connections:write scope, "
    "from Basic Information > App-Level Tokens.",
}


class MissingScope(Misconfigured):
    """The token is valid, but lacks the scope for this call."""


@dataclass(frozen=True, slots=True)
class Identity:
    """Who the bot is."""

    team: str
    user: str
    bot: str
    host: str = ""
    """Of the workspace's links."""
    organisation: str = ""
    """Set on Enterprise Grid."""

    def wrote(self, message: Json) -> bool:
        return message.get("user") == self.user or message.get("bot_id") == self.bot


def limit_of(method: str) -> Limit:
    return Limit(method, PER_MINUTE[method], 60)


def scope_fix(scope: str) -> str:
    return f"Add the bot scope {scope} on the app's OAuth & Permissions page, then reinstall the app."


def _send_error(what: str, status: int, code: str, headers: Mapping[str, str]) -> SendError:
    if status == 429 or code in THROTTLED:
        wait = headers.get("Retry-After", "")
        return Throttled(int(wait) if wait.isdecimal() else 30)
    text = f"Slack answered {what} with {code or f'HTTP {status}'}"
    if status >= 500:
        return UnknownOutcome(text)
    if code:
        return OUTCOMES.get(code, Rejected)(text)
    # Slack always gives an error code, so this answer probably came from a proxy.
    return UnknownOutcome(text) if status == 200 else NotSent(text)


async def paginate(call: Call, method: str, field: str, **arguments: Any) -> AsyncIterator[Json]:
    """Each item of a list that comes in pages."""
    cursor = None
    while True:
        page = await call(method, limit=PAGE, cursor=cursor, **arguments)
        for item in page.get(field) or ():
            yield item
        if not (cursor := page.get("response_metadata", Json()).get("next_cursor")):
            return


def messages(call: Call, chat: str, thread: str, **arguments: Any) -> AsyncIterator[Json]:
    """A thread's messages, always including its root. Without a thread, the chat's top-level messages."""
    method = "conversations.replies" if thread else "conversations.history"
    return paginate(call, method, "messages", channel=chat, ts=thread or None, **arguments)


class Api:
    def __init__(self, settings: SlackSettings, pacer: Pacer) -> None:
        self.session = new_session()
        self.pacer = pacer
        self._identity: Identity | None = None
        self.app_token = settings.app_token.get_secret_value()
        token = settings.bot_token.get_secret_value()
        # By default the SDK posts again after a dropped connection, which would repeat a message.
        self.client = AsyncWebClient(token, settings.api_url, session=self.session, logger=SILENT, retry_handlers=[])
        self.client.proxy = None  # The session chooses the proxy, because the SDK ignores NO_PROXY.

    async def call(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        """Call a method that takes JSON. The caller keeps to its rate limit."""
        return await self._request(method, json=arguments)

    async def paced(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        """Call a method that takes a form, as soon as its rate limit allows."""
        form = {key: json.dumps(value) if isinstance(value, list) else value for key, value in arguments.items()}
        await self.pacer.room(limits := [limit_of(method)])
        with self.pacer.calling(limits):
            return await self._request(method, data=form)

    async def identity(self) -> Identity:
        if self._identity is None:
            found = await self.call("auth.test")
            if not found.get("bot_id"):
                raise Misconfigured(f"Slack says that slack.bot_token is not a bot's token. {FIXES['bot_token']}")
            host, organisation = URL(found.get("url", "")).host or "", found.get("enterprise_id") or ""
            self._identity = Identity(found["team_id"], found["user_id"], found["bot_id"], host, organisation)
        return self._identity

    async def socket_url(self) -> str:
        opened = await self._request("apps.connections.open", "app_token", params={"token": self.app_token})
        return str(opened["url"])

    async def post(self, url: str, **body: Any) -> int:
        """Post, without a token, to a response URL or an upload URL. Returns any status but 429 and 5xx."""
        response, _ = await fetch(self.session, "POST", url, allow_redirects=False, **body)
        if response.status == 429 or response.status >= 500:
            raise _send_error("a post", response.status, "", response.headers)
        return response.status

    async def _request(self, method: str, setting: str = "bot_token", **request: Any) -> AsyncSlackResponse:
        try:
            return await self.client.api_call(method, **request)
        except NETWORK_ERRORS as error:
            raise outcome_of(error) from None
        except SlackApiError as error:
            raise _translate_error(setting, method, error.response) from None
        except AttributeError:  # The SDK raises this for a 200 whose body is not a JSON object.
            raise _send_error(method, 200, "", {}) from None


def _translate_error(setting: str, method: str, response: Any) -> Exception:
    if not isinstance(response, AsyncSlackResponse):  # For invalid JSON, the SDK passes on aiohttp's response.
        return _send_error(method, response.status, "", response.headers)
    body = response.data if isinstance(response.data, dict) else {}
    code = body.get("error", "")
    if code in BAD_TOKEN or (code == "missing_scope" and setting == "app_token"):
        return Misconfigured(f"Slack rejected slack.{setting} ({code}). {FIXES[setting]}")
    if code == "missing_scope":
        return MissingScope(f"Slack does not let slack.bot_token call {method}. {scope_fix(body.get('needed', ''))}")
    return _send_error(method, response.status_code, code, response.headers)
