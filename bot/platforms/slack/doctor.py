"""The Slack lines of `crewline doctor`."""

from collections.abc import Awaitable, Sequence

from bot.platforms.slack.api import FIXES, Api, scope_fix
from bot.platforms.slack.groups import GROUP_FIX, members
from bot.platforms.slack.manifest import OPTIONAL_SCOPES, scopes
from router.failures import Misconfigured
from router.platforms.protocol import Finding, Forbidden, Rejected, SendError

NETWORK_FIX = "Check the network, any proxy and slack.api_url, then try again."


async def diagnose(api: Api, groups: Sequence[str]) -> list[Finding]:
    findings = await _check("slack.bot_token", _bot_token(api, bool(groups)), FIXES["bot_token"])
    if all(finding.state != "failed" for finding in findings):
        for group in groups:
            findings += await _check("slack.allow_groups", _group(api, group), GROUP_FIX)
    return findings + await _check("slack.app_token", _app_token(api), FIXES["app_token"])


async def _check(subject: str, check: Awaitable[list[Finding]], fix: str) -> list[Finding]:
    try:
        return await check
    except (Misconfigured, Rejected, Forbidden) as error:
        return [Finding(subject, "failed", str(error).removesuffix(fix).strip(), fix)]
    except SendError as error:
        return [Finding(subject, "failed", f"Could not ask Slack: {error}", NETWORK_FIX)]


async def _bot_token(api: Api, user_groups: bool) -> list[Finding]:
    await api.identity()
    found = await api.call("auth.test")
    token = Finding("slack.bot_token", "ok", f"@{found['user']} in {found['team']}")
    if (header := found.headers.get("x-oauth-scopes")) is None:
        fix = "Let the x-oauth-scopes header through the proxy at slack.api_url."
        return [token, Finding("slack scopes", "warning", "Slack did not say which scopes the token has", fix)]
    granted = {scope.strip() for scope in header.split(",")}
    missing = [
        Finding(
            "slack scopes",
            "warning" if scope in OPTIONAL_SCOPES else "failed",
            f"Without {scope}, the bot cannot {use}",
            scope_fix(scope),
        )
        for scope, use in scopes(user_groups).items()
        if scope not in granted
    ]
    return [token, *(missing or [Finding("slack scopes", "ok", "All granted")])]


async def _group(api: Api, group: str) -> list[Finding]:
    try:
        return [Finding("slack.allow_groups", "ok", f"{group} has {len(await members(api, group))} people")]
    except Rejected as error:
        raise Rejected(f"{group}: {error}") from None


async def _app_token(api: Api) -> list[Finding]:
    await api.socket_url()  # Only the URL is requested: connecting would take events from a running service.
    return [Finding("slack.app_token", "ok", "May open Socket Mode connections")]
