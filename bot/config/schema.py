"""The whole config."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, unquote, urlsplit

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr, ValidationInfo

from agents.settings import CrewSettings
from agents.upkeep.settings import RetentionSettings
from bot.config.platforms import DiscordSettings, SlackSettings, TelegramSettings, WhatsAppSettings
from bot.config.web import WebSettings
from bot.config.webhooks import WebhookListenerSettings, WebhookSettings
from router.access import Access, Role
from router.settings import Name, PersonSettings, PlatformAccess, SpaceSettings, Table
from router.store.opening import SQLITE, sqlite_path

CHAT_PLATFORMS = ("slack", "telegram", "discord", "whatsapp")


def store_url(url: str, folder: Path) -> str:
    if (path := sqlite_path(url)) and path.name not in ("", ":memory:"):
        return f"{SQLITE}{folder / path}"
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("write sqlite:///relative.db, sqlite:////absolute.db or postgresql://user@host/database")
    return url


def _beside_the_config(url: str, info: ValidationInfo) -> str:
    return store_url(url, (info.context or {}).get("folder", Path.cwd()))


class StoreSettings(Table):
    url: Annotated[str, AfterValidator(_beside_the_config)] = Field(
        default_factory=lambda: f"{SQLITE}{user_data_path('crewline') / 'crewline.db'}",
        description="SQLite or PostgreSQL; or `CREWLINE_STORE_URL`. Unset: `crewline.db` in the user's data folder.",
    )


class NodeSettings(Table):
    gateway: bool = Field(True, description="Listen to the platforms and send the outbox.")
    worker: bool = Field(True, description="Run tasks and the lead's turns.")
    drain_seconds: float = Field(15, ge=0, description="How long running work may take to finish at a stop.")


class LogSettings(Table):
    level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(lambda v: str(v).lower())] = Field(
        "info", description="The least level that is logged."
    )
    format: Literal["auto", "json", "text"] = Field("auto", description="`auto` is text on a terminal, else JSON.")


class Config(CrewSettings):
    store: StoreSettings = Field(default_factory=StoreSettings)
    slack: SlackSettings | None = None
    telegram: TelegramSettings | None = None
    discord: DiscordSettings | None = None
    whatsapp: WhatsAppSettings | None = None
    people: dict[Name, PersonSettings] = Field({})
    spaces: dict[Name, SpaceSettings] = Field({})
    webhooks: dict[Name, WebhookSettings] = Field({})
    webhook_listener: WebhookListenerSettings = Field(default_factory=WebhookListenerSettings)
    web: WebSettings | None = None
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    node: NodeSettings = Field(default_factory=NodeSettings)
    log: LogSettings = Field(default_factory=LogSettings)

    @property
    def platforms(self) -> dict[str, PlatformAccess]:
        return {name: table for name in CHAT_PLATFORMS if (table := getattr(self, name))}

    def access(self) -> Access:
        machines = {f"webhook:{name}": Role[hook.role] for name, hook in self.webhooks.items()}
        machines |= {f"schedule:{name}": Role[entry.role] for name, entry in self.schedules.items()}
        return Access(self.platforms, self.people, self.spaces, machines)

    def secrets(self) -> Iterator[str]:
        yield from _secrets_in(self)
        for runbook in self.runbooks.values():
            for command in (runbook, *runbook.steps):
                yield from (os.environ.get(name, "") for name in command.secrets)
        for url in (self.store.url, self.model.base_url or ""):
            parts = urlsplit(url)
            yield from (parts.password or "", unquote(parts.password or ""), *parse_qs(parts.query).get("password", []))


def _secrets_in(value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        secret = value.get_secret_value()
        yield from (secret, secret.removeprefix("Bearer "))
    elif isinstance(value, BaseModel | dict):
        for inner in dict(value).values():
            yield from _secrets_in(inner)
