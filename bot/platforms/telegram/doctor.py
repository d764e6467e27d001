"""Telegram's lines of `crewline doctor`. No updates are fetched."""

from telegram import Bot

from bot.config.platforms import TelegramSettings
from bot.platforms.telegram.api import WEBHOOK_FIX, Migrated, translate_errors
from router.failures import Misconfigured
from router.platforms.protocol import Finding, SendError


async def diagnose(bot: Bot, settings: TelegramSettings) -> list[Finding]:
    try:
        with translate_errors():
            me, webhook = await bot.get_me(), await bot.get_webhook_info()
    except Misconfigured as error:
        return [Finding("Telegram token", "failed", "rejected", str(error))]
    except SendError as error:
        return [Finding("Telegram", "failed", str(error), "Check the network, any proxy, and telegram.api_url.")]
    findings = [Finding("Telegram token", "ok", f"signed in as @{me.username}")]
    if webhook.url:
        findings.append(Finding("Telegram webhook", "failed", "a webhook takes this bot's messages", WEBHOOK_FIX))
    if me.can_join_groups is False:
        fix = "Send /setjoingroups to @BotFather and choose Enable."
        findings.append(Finding("Telegram groups", "warning", "the bot cannot be added to groups", fix))
    if me.can_read_all_group_messages:
        findings.append(Finding("Telegram privacy mode", "ok", "off, so the bot sees mentions in groups"))
    else:
        fix = "Make the bot a group admin, or send /setprivacy to @BotFather, choose Disable and add it again."
        findings.append(Finding("Telegram privacy mode", "warning", "on, so mentions in groups can be missed", fix))
    if unseen := [
        chat for chat in settings.allow_chats if chat.startswith("-") and not await _is_admin(bot, chat, me.id)
    ]:
        detail = f"the bot is not an admin in {', '.join(unseen)}, so it may miss that someone has left"
        findings.append(Finding("Telegram allowed chats", "warning", detail, "Make the bot an admin there."))
    listed = (*settings.allow, *settings.admins, *settings.viewers)
    if names := [entry for entry in listed if not entry.isdecimal()]:
        fix = "List numeric user ids in telegram.allow, admins and viewers, not names."
        findings.append(Finding("Telegram people", "warning", f"no one has the id {', '.join(names)}", fix))
    return findings


async def _is_admin(bot: Bot, chat: str, user: int) -> bool:
    try:
        with translate_errors():
            return (await bot.get_chat_member(chat, user)).status == "administrator"
    except Migrated as moved:
        return await _is_admin(bot, moved.chat, user)
    except SendError:
        return False
