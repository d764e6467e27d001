"""Building the adapter of a configured platform."""

from bot.config.platforms import DiscordSettings, SlackSettings, TelegramSettings, WhatsAppSettings
from router.config.settings import PlatformAccess
from router.platforms.pacing import Pacer
from router.platforms.protocol import Platform

TITLES = {"slack": "Slack", "telegram": "Telegram", "discord": "Discord", "whatsapp": "WhatsApp"}


def build(name: str, settings: PlatformAccess) -> tuple[Platform, Pacer]:
    """A chat SDK is slow to import, so each is loaded only when its platform is configured."""
    pacer = Pacer(settings.sends_per_second)
    match settings:
        case SlackSettings():
            from bot.platforms.slack.adapter import Slack

            return Slack(settings, pacer), pacer
        case TelegramSettings():
            from bot.platforms.telegram.adapter import Telegram

            return Telegram(settings, pacer), pacer
        case DiscordSettings():
            from bot.platforms.discord.adapter import Discord

            return Discord(settings, pacer), pacer
        case WhatsAppSettings():
            from bot.platforms.whatsapp.adapter import WhatsApp

            return WhatsApp(settings, pacer), pacer
    raise ValueError(f"there is no adapter for {name}")
