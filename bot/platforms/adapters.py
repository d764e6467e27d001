"""Building the adapter of a configured platform."""

import importlib

from router.pacing import Pacer
from router.platform import Platform
from router.settings import PlatformAccess

CLASSES = {"slack": "Slack", "telegram": "Telegram", "discord": "Discord", "whatsapp": "WhatsApp"}


def build(name: str, settings: PlatformAccess) -> tuple[Platform, Pacer]:
    pacer = Pacer(settings.sends_per_second)
    adapter = getattr(importlib.import_module(f"bot.platforms.{name}.adapter"), CLASSES[name])
    return adapter(settings, pacer), pacer
