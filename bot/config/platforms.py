"""The config tables of the chat platforms."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from router.config.settings import PlatformAccess, Secret, Url, bare_number


def _slash_command(typed: str) -> str:
    if not re.fullmatch(r"/?[\w-]{1,31}", typed):
        raise ValueError('write one word of at most 31 letters, digits and dashes, such as "/crew-staging"')
    return f"/{typed.removeprefix('/').lower()}"


SlashCommand = Annotated[str, AfterValidator(_slash_command)]


class SlackSettings(PlatformAccess):
    bot_token: Secret = Field(description="The `xoxb-` token, or `SLACK_BOT_TOKEN`.")
    app_token: Secret = Field(description="The `xapp-` token, or `SLACK_APP_TOKEN`.")
    api_url: Url = Field("https://slack.com/api/", description="The Web API, or a proxy for it.")
    command: SlashCommand = Field("/crew", description="The app's name for `/crew`, if you have renamed it in Slack.")
    task_command: SlashCommand = Field("/task", description="The app's name for `/task`, likewise.")

    @model_validator(mode="after")
    def _check_commands(self) -> Self:
        if self.command == self.task_command:
            raise ValueError("`command` and `task_command` need different names")
        return self


class TelegramSettings(PlatformAccess):
    token: Secret = Field(description="The token from BotFather, or `TELEGRAM_BOT_TOKEN`.")
    api_url: Url = Field("https://api.telegram.org", description="The Bot API server; `/bot<token>/` is appended.")


class DiscordSettings(PlatformAccess):
    token: Secret = Field(description="The bot token, or `DISCORD_BOT_TOKEN`.")
    api_url: Url = Field("https://discord.com/api/v10", description="The REST API, or a proxy for it.")
    gateway_url: Url = Field("wss://gateway.discord.gg/", description="The gateway, or a proxy for it.")


class WhatsAppSettings(PlatformAccess):
    token: Secret = Field(description="The access token, or `WHATSAPP_TOKEN`.")
    app_secret: Secret = Field(description="Signs each webhook; or `WHATSAPP_APP_SECRET`.")
    verify_token: Secret = Field(description="Proves the webhook's address; or `WHATSAPP_VERIFY_TOKEN`.")
    phone_number_id: str = Field(description="The id of the business phone number.")
    host: str = Field("127.0.0.1", description="Where the webhook listens, behind your HTTPS proxy.")
    port: int = Field(8472, ge=1, le=65535, description="The webhook's port.")
    template: str = Field("", description="An approved template to send when the 24-hour window is closed.")
    template_language: str = Field("en_US", description="That template's language.")
    api_url: Url = Field("https://graph.facebook.com/v23.0", description="The Graph API, or a proxy for it.")

    @field_validator("allow", "admins", "viewers", "allow_chats")
    @classmethod
    def _normalise_numbers(cls, people: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(bare_number, people))
