"""The messages that a person points at by pasting their links. Discord gives bots no preview of them."""

import asyncio
import re
from dataclasses import replace

from bot.platforms.discord.directory import Directory
from bot.platforms.discord.incoming import quoting
from bot.platforms.discord.rest import MESSAGE, Rest
from router.messages import Message
from router.messages.types import Quote
from router.platforms.protocol import SendError

LINK = re.compile(r"https://(?:\w+\.)?discord(?:app)?\.com/channels/(?:\d+|@me)/(\d{1,20})/(\d{1,20})")
MAX_READ = 3
SECONDS = 3.0
"""For all of a message's links, since later messages wait for it."""


async def with_linked(message: Message, rest: Rest, directory: Directory) -> Message:
    """Only its own channel or thread is read, since the bot may see others that the sender or the readers cannot."""
    links = {found[2]: found for found in LINK.finditer(message.text)}
    here = (message.address.chat, message.address.thread)
    deadline = asyncio.get_running_loop().time() + SECONDS
    for count, link in enumerate(links.values()):
        if count == MAX_READ:
            return _unread(message, "Any further link", f"only {MAX_READ} are read")
        if link[1] not in here:
            message = _unread(message, link[0], "it is in another channel or thread")
            continue
        try:
            async with asyncio.timeout_at(deadline):
                data, channel = await rest.call("GET", MESSAGE, link[1], link[2]), await directory.channel(link[1])
            message = quoting(message, data, channel, directory, "forward")
        except (SendError, TimeoutError) as error:
            message = _unread(message, link[0], str(error) or "Discord took too long")
    return message


def _unread(message: Message, link: str, why: str) -> Message:
    note = Quote(f"[{link} was not read: {why}. The person can forward the message.]", kind="preview")
    return replace(message, quotes=(*message.quotes, note))
