"""The config that `crewline init` is putting together."""

import asyncio
import json
import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agents.model import routes
from bot.config import loading
from bot.config.schema import Config
from bot.setup import models, services
from router.failures import Misconfigured, Refused
from router.platforms.protocol import Finding
from router.store import Json

HEADING = "# Written by `crewline init`. Keep it private. After a change, run `crewline reload`.\n"


class ConfigDraft:
    def __init__(self, path: Path, settings: Sequence[str], *, check_tokens: bool) -> None:
        """`settings` are `table.key=value`. A value from the environment is written as `env:NAME`, not copied."""
        if os.path.lexists(path):
            raise Refused(f"{path} exists already, and was left as it is. Edit it, or name another with --config.")
        self.path, self.check_tokens = path, check_tokens
        self.tables: dict[str, Json] = {}
        for setting in settings:
            if not (found := re.fullmatch(r"\s*(\w+)\.(\w+)\s*=(.*)", setting, re.DOTALL)):
                raise Refused("--set takes TABLE.KEY=VALUE, such as --set slack.admins=U0123.")
            self.tables.setdefault(found[1], {})[found[2]] = _as_meant(found[3].strip())
        for variable, (table, key) in loading.VARIABLES.items():
            if os.environ.get(variable, "").strip() and loading.applies(table, self.tables.get(table, {})):
                self.tables.setdefault(table, {}).setdefault(key, f"env:{variable}")

    def config(self, tables: Json | None = None) -> Config:
        tables = self.tables if tables is None else tables
        # Pass only the variables that these tables name. Any other token variable would enable its platform.
        named = {found[1] for found in loading.REFERENCE.finditer(json.dumps(tables))}
        return loading.parse(tables, self.path, {name: os.environ.get(name, "") for name in named})

    def check(self, table: str, **placeholders: str) -> list[Finding]:
        """Try one table out. `placeholders` fill the keys that have not been asked for yet."""
        try:
            config = self.config({table: placeholders | self.tables.get(table, {})})
        except Misconfigured as error:
            faults = str(error).replace(f"{self.path}: ", "").splitlines()
            return [Finding("Not accepted", "failed", fault) for fault in faults]
        if not self.check_tokens:
            return []
        if table != "model":
            return asyncio.run(services.check_platform(table, config.platforms[table]))
        return [asyncio.run(models.try_route(routes.chain(config)[0]))] if config.model.configured else []

    def write(self) -> Config:
        config = self.config()
        text = HEADING + "".join(_as_toml(name, keys) for name, keys in self.tables.items())
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with open(self.path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text)
        except OSError as error:
            raise Refused(f"Cannot write {self.path}: {error.strerror}.") from None
        return config


def _as_meant(typed: str) -> object:
    """A list or a quoted text may be typed as in the file. The config's own rules read anything else."""
    if typed.startswith(("[", '"', "'")):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {typed}")["value"]
    return typed


def _as_toml(name: str, keys: Json) -> str:
    inner = {key: value for key, value in keys.items() if isinstance(value, dict)}
    # A JSON string, switch or list of strings is valid TOML.
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items() if key not in inner]
    own = f"\n[{name}]\n{''.join(lines)}" if lines else ""
    return own + "".join(_as_toml(f"{name}.{key}", value) for key, value in inner.items())
