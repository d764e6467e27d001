"""The whole config."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, Field, SecretStr, ValidationInfo

from agents.config.retention import RetentionSettings
from agents.config.secret_values import passwords_in, secrets_among
from agents.config.settings import CrewSettings
from bot.config.platforms import DiscordSettings, SlackSettings, TelegramSettings, WhatsAppSettings
from bot.config.web import WebSettings
from bot.config.webhooks import WebhookListenerSettings, WebhookSettings
from router.access import Access, Role
from router.config.settings import (
    PLATFORMS,
    Name,
    PersonSettings,
    PlatformAccess,
    Table,
    config_folder,
    expanded,
)
from router.store.opening import SQLITE
from router.text.redaction import is_distinctive

CHAT_PLATFORMS = tuple(name for name in PLATFORMS if name != "terminal")
"""The platforms that have a config table."""
HOST = r"(?:\[[0-9a-fA-F:.]+\]|[\w.%-]*)(?::[0-9]{1,5})?"
POSTGRES_URL = re.compile(rf"\w+://(?:[^@/?#\[\]]*@)?{HOST}(?:,{HOST})*(?:/[^@?#]*)?(?:\?\w+=[^#]*)?")


def store_url(url: str, folder: Path) -> str:
    if url.startswith(SQLITE) and (path := Path(url.removeprefix(SQLITE))).name not in ("", ":memory:"):
        return f"{SQLITE}{folder / expanded(path)}"
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("write sqlite:///relative.db, sqlite:////absolute.db or postgresql://user@host/database")
    # With an unescaped password, a driver would read part of it as the host or port and quote it in an error.
    if not POSTGRES_URL.fullmatch(url):
        raise ValueError("write postgresql://user:password@host:port/database, with a password's @ / ? # [ ] %-encoded")
    return url


def _resolve_store_url(url: str, info: ValidationInfo) -> str:
    return store_url(url, config_folder(info))


class StoreSettings(Table):
    url: Annotated[str, AfterValidator(_resolve_store_url)] = Field(
        default_factory=lambda: f"{SQLITE}{user_data_path('crewline') / 'crewline.db'}",
        description="SQLite or PostgreSQL; or `CREWLINE_STORE_URL`. Unset: `crewline.db` in the user's data folder.",
    )


class NodeSettings(Table):
    gateway: bool = Field(True, description="Listen to the platforms and send the outbox.")
    worker: bool = Field(True, description="Run tasks and the lead's turns.")
    drain_seconds: float = Field(15, ge=0, description="How long running work may take to finish at a stop.")


class LogSettings(Table):
    level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level that is logged.")
    format: Literal["auto", "json", "text"] = Field("auto", description="`auto` is text on a terminal, else JSON.")


class Config(CrewSettings):
    store: StoreSettings = Field(default_factory=StoreSettings)
    slack: SlackSettings | None = None
    telegram: TelegramSettings | None = None
    discord: DiscordSettings | None = None
    whatsapp: WhatsAppSettings | None = None
    people: dict[Name, PersonSettings] = Field({})
    webhooks: dict[Name, WebhookSettings] = Field({})
    webhook_listener: WebhookListenerSettings = Field(default_factory=WebhookListenerSettings)
    web: WebSettings | None = None
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    node: NodeSettings = Field(default_factory=NodeSettings)
    log: LogSettings = Field(default_factory=LogSettings)

    @property
    def platforms(self) -> dict[str, PlatformAccess]:
        return {name: table for name in CHAT_PLATFORMS if (table := getattr(self, name))}

    def commands_on(self, platform: str) -> str:
        if platform == "slack" and (slack := self.slack):
            return f"`{slack.task_command} TEXT` and `{slack.command} help`, or `!help` in a thread"
        return super().commands_on(platform)

    def access(self) -> Access:
        machines = {f"webhook:{name}": Role[hook.role] for name, hook in self.webhooks.items()}
        machines |= {f"schedule:{name}": Role[entry.role] for name, entry in self.schedules.items()}
        approvers = [entry for rule in self.approvals.values() for entry in rule.approvers]
        return Access(self.platforms, self.people, self.spaces, machines, approvers)

    def secrets(self) -> Iterator[str]:
        yield from _secrets_in(dict(self) | {"connections": {}, "mcp": {}, "model": {}, "models": {}})
        yield from self.program_secrets
        yield from (secret for connection in self.connections.values() for secret in connection.secrets)
        for model in (self.model, *self.models.values()):  # A header may hold an ordinary word, such as a team's name.
            yield from _secrets_in(dict(model) | {"headers": {}})
            yield from secrets_among({name: value.get_secret_value() for name, value in model.headers.items()})


def _secrets_in(value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, str) and re.fullmatch(r"\w+://\S+", value):
        yield from secrets_in_url(value)
    elif isinstance(value, BaseModel | dict):
        for inner in dict(value).values():
            yield from _secrets_in(inner)


def secrets_in_url(url: str) -> list[str]:
    """A password such as `postgres` cannot be masked by itself, so then the whole address is."""
    return [password if is_distinctive(password) else url for password in passwords_in(url)]
