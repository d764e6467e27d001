"""Discord's lines of `crewline doctor`. No gateway session is opened."""

from discord import Permissions

from bot.platforms.discord.invite import ADD_REACTIONS, PERMISSIONS, link_for
from bot.platforms.discord.listener import may_read_content
from bot.platforms.discord.rest import Json, Rest
from router.failures import Misconfigured
from router.platforms.protocol import Finding, SendError


async def diagnose(rest: Rest) -> list[Finding]:
    try:
        application: Json = await rest.call("GET", "/oauth2/applications/@me")
        guilds = await rest.call("GET", "/users/@me/guilds", limit=200)
    except Misconfigured as error:
        return [Finding("Discord token", "failed", "Discord rejected it.", str(error))]
    except SendError as error:
        fix = "Check the network, any proxy, and `api_url` under [discord]."
        return [Finding("Discord token", "failed", f"It could not be checked: {error}", fix)]
    link = link_for(application["id"])
    findings = [Finding("Discord token", "ok", f"It belongs to {application['name']}."), _intent(application)]
    if application.get("interactions_endpoint_url"):
        detail = "Discord sends commands and button presses to a web address, so they never reach crewline."
        fix = "Clear Interactions Endpoint URL on the General Information page of the developer portal."
        findings.append(Finding("Discord commands", "failed", detail, fix))
    if not guilds:
        findings.append(Finding("Discord servers", "failed", "The bot is in no server.", f"Invite it: {link}"))
    return findings + [_permissions(guild, link) for guild in guilds]


def _intent(application: Json) -> Finding:
    if may_read_content(application):
        return Finding("Discord intents", "ok", "Message Content is on.")
    detail = "Message Content is off, so a reply in a task's thread is read only if it mentions the bot."
    fix = "Switch on Message Content Intent on the Bot page of the developer portal, and restart crewline."
    return Finding("Discord intents", "warning", detail, fix)


def _permissions(guild: Json, link: str) -> Finding:
    subject, granted = f"Discord permissions in {guild['name']}", Permissions(int(guild["permissions"]))
    missing = [name for name, bit in PERMISSIONS.items() if not (granted.value & bit or granted.administrator)]
    if not missing:
        return Finding(subject, "ok", "The bot has all it needs, unless a channel overrides them.")
    fix = f"Give them to the bot's role under Server Settings > Roles, or invite it again: {link}"
    if missing == [ADD_REACTIONS]:
        detail = f"The bot lacks {ADD_REACTIONS}, so in a busy channel it cannot mark the messages that it has read."
        return Finding(subject, "warning", detail, fix)
    return Finding(subject, "failed", f"The bot lacks {', '.join(missing)}.", fix)
