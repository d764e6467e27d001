"""Who has left a group, from Telegram's updates and by asking."""

from collections.abc import AsyncIterator, Sequence

from telegram import Bot

from bot.platforms.retrying import with_retries
from bot.platforms.telegram.api import translate_errors
from bot.platforms.telegram.migrations import Migrations
from router.failures import log
from router.http.client import Json
from router.messages import Departure
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import Rejected

LOOKUPS = Limit("members", 5, 1)


def departure_in(update: Json, migrations: Migrations) -> Departure | None:
    """A large group may post no notice of it. `chat_member` always comes, but only to a bot that is an admin."""
    if (change := update.get("chat_member")) and _is_out(change["new_chat_member"]):
        user, chat = change["new_chat_member"]["user"], change["chat"]
    elif "left_chat_member" in (notice := update.get("message", {})):
        user, chat = notice["left_chat_member"], notice["chat"]
    else:
        return None
    return Departure(str(user["id"]), "chat", migrations.stored_chat(str(chat["id"])))


async def left_chat(
    bot: Bot, pacer: Pacer, migrations: Migrations, chat: str, users: Sequence[str]
) -> AsyncIterator[Departure]:
    await migrations.loaded.wait()  # No one is a member of a group that has become a supergroup.
    for user in filter(str.isdecimal, users):
        await pacer.wait([LOOKUPS])
        try:
            member = await with_retries(_member, bot, migrations.telegram_chat(chat), user)
        except Rejected as error:  # Telegram promises an answer only to a bot that is an admin.
            log.warning("Telegram does not say who is in a group; make the bot an admin", chat=chat, why=str(error))
            continue
        if _is_out(member):
            yield Departure(user, "chat", chat)


async def _member(bot: Bot, chat: str, user: str) -> Json:
    with translate_errors():
        return (await bot.get_chat_member(chat, int(user))).to_dict()


def _is_out(member: Json) -> bool:
    """Someone who is restricted keeps that status after they leave."""
    return member["status"] in ("left", "kicked") or member.get("is_member") is False
