"""`crewline doctor --live CHAT`: proving the set-up on the real chat platform and the real model."""

import platform
import sys
from collections.abc import AsyncIterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from bot.config.schema import Config
from bot.setup import live_chat, live_task
from router.failures import Misconfigured
from router.messages import Address
from router.platforms.protocol import Finding
from router.text import dollars

LIBRARIES = {"slack": "slack-sdk", "telegram": "python-telegram-bot", "discord": "discord.py", "whatsapp": "aiohttp"}


def address_of(chat: str, config: Config) -> Address:
    name, _, chat_id = chat.strip().partition(":")
    if name not in config.platforms or not chat_id:
        known = ", ".join(config.platforms) or "none"
        raise Misconfigured(f"--live takes PLATFORM:CHAT, such as slack:C0123. The platforms that are set up: {known}.")
    return Address(name, "", chat_id)


def what_it_does(chat: str) -> str:
    return (
        f"This posts three messages in {chat}, waits up to {live_chat.PRESS_SECONDS:.0f} s for someone to press a "
        "button there, and deletes them.\nIt also runs one small task, which costs a few cents and stops at "
        f"{dollars(live_task.CAP_USD)}. That is not counted in /cost."
    )


def versions(address: Address) -> str:
    found = []
    for name in ("crewline", "anthropic", LIBRARIES[address.platform]):
        try:
            found.append(f"{name} {version(name)}")
        except PackageNotFoundError:  # It runs from a checkout.
            found.append(name)
    return f"{', '.join(found)}, Python {sys.version.split()[0]}, {platform.system()} {platform.release()}"


async def check(config: Config, path: Path | None, address: Address) -> AsyncIterator[Finding]:
    async for finding in live_chat.check(config, address):
        yield finding
    yield await live_task.check(config, path)
