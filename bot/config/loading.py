"""Finding the config file, and reading it together with the environment."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agents.model import routes
from bot.config.checks import cross_check
from bot.config.errors import Location, explain, key_name, likely_secrets, refusal
from bot.config.schema import Config
from router.failures import Misconfigured
from router.store import Json
from router.text import redaction

FILE_NAME = "crewline.toml"
MAX_BYTES = 4 << 20
MISSING = "it is missing."
MAX_DEPTH = 12
VARIABLES = {
    "ANTHROPIC_API_KEY": ("model", "api_key"),
    "ANTHROPIC_AUTH_TOKEN": ("model", "api_key"),
    "ANTHROPIC_BASE_URL": ("model", "base_url"),
    "SLACK_BOT_TOKEN": ("slack", "bot_token"),
    "SLACK_APP_TOKEN": ("slack", "app_token"),
    "TELEGRAM_BOT_TOKEN": ("telegram", "token"),
    "DISCORD_BOT_TOKEN": ("discord", "token"),
    "WHATSAPP_TOKEN": ("whatsapp", "token"),
    "WHATSAPP_APP_SECRET": ("whatsapp", "app_secret"),
    "WHATSAPP_VERIFY_TOKEN": ("whatsapp", "verify_token"),
    "CREWLINE_STORE_URL": ("store", "url"),
}
"""Each environment variable supplies its key if the file leaves that key out."""
REFERENCE = re.compile(r"env:([A-Za-z_]\w*)")
TOML_HINTS = {
    "twice|overwrite|Duplicate": "Each table, name and key can appear only once.",
    r"Unescaped|hex value": "Put text that has backslashes in 'single quotes'.",
    "": 'Write key = "text", with straight quotes, plain spaces and # before a comment.',
}


def default_path() -> Path:
    return user_config_path("crewline") / FILE_NAME


def find(given: Path | None) -> Path | None:
    """Look at `--config`, then `CREWLINE_CONFIG`, the current folder and the user's config folder."""
    if named := given or os.environ.get("CREWLINE_CONFIG"):
        return Path(os.path.expanduser(named)).absolute()
    return next((path.absolute() for path in (Path(FILE_NAME), default_path()) if path.exists()), None)


def load(path: Path | None, environment: Mapping[str, str] = os.environ) -> Config:
    """Read and validate the config, and register its secrets for redaction."""
    return parse(_read(path) if path else {}, path, environment)


def parse(tables: Json, path: Path | None, environment: Mapping[str, str]) -> Config:
    faults: list[str] = []
    tables = _resolve_references(tables, (), environment, faults)
    _fill_from_variables(tables, environment)
    if not faults:
        try:
            config = Config.model_validate(tables, context={"folder": path.parent if path else Path.cwd()})
        except ValidationError as error:
            # A misspelt key also makes the right one look missing, so it comes first.
            faults = [_explain(fault) for fault in sorted(error.errors(), key=lambda f: f["type"] != "extra_forbidden")]
        else:
            redaction.protect(config.secrets())
            faults = [*cross_check(config), *routes.faults(config)]
            if not faults:
                return config
    redaction.protect(likely_secrets(tables))
    raise refusal(path, faults)


def _fill_from_variables(tables: Json, environment: Mapping[str, str]) -> None:
    """A key that the file leaves blank counts as left out."""
    for variable, (table, key) in VARIABLES.items():
        given = environment.get(variable, "").strip()
        values = tables.setdefault(table, {}) if given else tables.get(table)
        if isinstance(values, dict):
            if not applies(table, values):
                given = ""
            if not str(values.get(key, "")).strip():
                values.pop(key, None)
            if given:
                values.setdefault(key, given)


def applies(table: str, values: Json) -> bool:
    """Whether the table takes its variables. Anthropic's key must not be sent to another provider."""
    return table != "model" or str(values.get("provider", "anthropic")).strip().lower() == "anthropic"


def _read(path: Path) -> Json:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Misconfigured(f"{path}: a config can be {MAX_BYTES >> 20} MB large.")
        # As a float, a Slack thread such as 1700000000.000100 would lose its zeros.
        return tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=str)
    except OSError as error:
        raise Misconfigured(f"{path}: cannot read it: {error.strerror}. `crewline init` writes a config.") from None
    except UnicodeDecodeError:
        raise Misconfigured(f"{path}: it is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise Misconfigured(f"{path}: its values are nested too deeply.") from None
    except ValueError as error:
        hint = next(hint for signs, hint in TOML_HINTS.items() if re.search(signs, str(error)))
        raise refusal(path, [f"it is not valid TOML: {error}. {hint}"]) from None


def _resolve_references(value: Any, location: Location, environment: Mapping[str, str], faults: list[str]) -> Any:
    """Return a copy with each `"env:NAME"` replaced by that variable's value."""
    if len(location) > MAX_DEPTH:
        faults.append(f"{key_name(location)}: it is nested too deeply.")
        return None
    if isinstance(value, dict):
        return {key: _resolve_references(inner, (*location, key), environment, faults) for key, inner in value.items()}
    if isinstance(value, list):
        return [_resolve_references(inner, (*location, n), environment, faults) for n, inner in enumerate(value)]
    if isinstance(value, str) and (reference := REFERENCE.fullmatch(value.strip())):
        if not environment.get(reference[1]):
            faults.append(f"{key_name(location)}: the variable {reference[1]} is not set.")
        return environment.get(reference[1], "")
    return value


def _explain(fault: ErrorDetails) -> str:
    if fault["type"] != "missing":
        return explain(fault)
    variable = next((name for name, key in VARIABLES.items() if key == fault["loc"]), None)
    or_else = f", or in the variable {variable}" if variable else ""
    return f"{key_name(fault['loc'])}: {MISSING} Set it here{or_else}."
