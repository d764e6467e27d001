"""Building the adapter of a configured platform."""

import importlib

from router import imports
from router.pacing import Pacer
from router.platform import Platform
from router.settings import PlatformAccess

CLASSES = {"slack": "Slack", "telegram": "Telegram", "discord": "Discord", "whatsapp": "WhatsApp"}


def build(name: str, settings: PlatformAccess) -> tuple[Platform, Pacer]:
    if name == "telegram":  # These serve Telegram Passport, its job queue and the command line of httpx.
        imports.without("telegram", "cryptography", "pytz", "click")
    pacer = Pacer(settings.sends_per_second)
    adapter = getattr(importlib.import_module(f"bot.platforms.{name}.adapter"), CLASSES[name])
    return adapter(settings, pacer), pacer
