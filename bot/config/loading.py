"""Finding and reading the config file, and saying plainly what is wrong with it."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from platformdirs import user_config_path
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from agents.wording import did_you_mean
from bot.config.checks import cross_check
from bot.config.schema import Config
from router import redaction
from router.codec import Json
from router.errors import Misconfigured

FILE_NAME = "crewline.toml"
MAX_BYTES = 4 << 20
MAX_FAULTS_SHOWN = 10
VARIABLES = {
    "ANTHROPIC_API_KEY": ("model", "api_key"),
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
"""Each fills its key if the file leaves that out."""
REFERENCE = re.compile(r"env:([A-Za-z_]\w*)")


def default_path() -> Path:
    return user_config_path("crewline") / FILE_NAME


def find(given: Path | None) -> Path | None:
    """`--config`, `CREWLINE_CONFIG`, this folder, then the user's config folder."""
    if named := given or os.environ.get("CREWLINE_CONFIG"):
        return Path(named).expanduser().absolute()
    return next((path.absolute() for path in (Path(FILE_NAME), default_path()) if path.exists()), None)


def load(path: Path | None, environment: Mapping[str, str] = os.environ) -> Config:
    """The checked config. From here on its secrets are redacted everywhere."""
    return parse(_read(path) if path else {}, path, environment)


def parse(tables: Json, path: Path | None, environment: Mapping[str, str]) -> Config:
    faults: list[str] = []
    tables = _resolved(tables, (), environment, faults)
    for variable, (table, key) in VARIABLES.items():
        if environment.get(variable, "").strip() and isinstance(values := tables.setdefault(table, {}), dict):
            values[key] = values.get(key) or environment[variable]
    if not faults:
        try:
            config = Config.model_validate(tables, context={"folder": path.parent if path else Path.cwd()})
        except ValidationError as error:
            # A misspelt key also makes the right one look missing, so it comes first.
            faults = [_explain(fault) for fault in sorted(error.errors(), key=lambda f: f["type"] != "extra_forbidden")]
        else:
            redaction.protect(config.secrets())
            if not (faults := list(cross_check(config))):
                return config
    shown = faults[:MAX_FAULTS_SHOWN] + [f"and {len(faults) - MAX_FAULTS_SHOWN} more"] * (
        len(faults) > MAX_FAULTS_SHOWN
    )
    raise Misconfigured("\n".join(f"{path or 'The environment'}: {fault}" for fault in shown))


def _read(path: Path) -> Json:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Misconfigured(f"{path}: a config can be {MAX_BYTES >> 20} MB large.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Misconfigured(f"{path}: cannot read it: {error.strerror}. `crewline init` writes a config.") from None
    except UnicodeDecodeError:
        raise Misconfigured(f"{path}: it is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise Misconfigured(f"{path}: its values are nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        hint = 'Text needs straight "quotes", and each table and key can appear once.'
        raise Misconfigured(f"{path}: it is not valid TOML: {error}. {hint}") from None


def _resolved(value: Any, location: tuple[str | int, ...], environment: Mapping[str, str], faults: list[str]) -> Any:
    """With each `"env:NAME"` replaced by that variable."""
    if isinstance(value, dict):
        return {key: _resolved(inner, (*location, key), environment, faults) for key, inner in value.items()}
    if isinstance(value, str) and (reference := REFERENCE.fullmatch(value.strip())):
        if not environment.get(reference[1]):
            faults.append(f"{_place(location)}: the variable {reference[1]} is not set.")
        return environment.get(reference[1], "")
    return value


def _place(location: tuple[str | int, ...]) -> str:
    names = [part for part in location if part != "[key]"]
    while names and isinstance(names[-1], int) and names[-2:-1] != ["steps"]:
        names.pop()
    *tables, key = (f"{part + 1}" if isinstance(part, int) else part for part in names)
    return f"[{'.'.join(tables)}] {key}" if tables else key


def _keys_at(location: tuple[str | int, ...]) -> list[str]:
    shape: Any = Config
    for part in location:
        if isinstance(shape, type) and issubclass(shape, BaseModel):
            shape = shape.model_fields[str(part)].annotation
        else:
            shape = get_args(shape)[get_origin(shape) is dict]
        if type(None) in get_args(shape):
            shape = get_args(shape)[0]
    return list(shape.model_fields)


def _explain(fault: ErrorDetails) -> str:
    location, kind = fault["loc"], fault["type"]
    if kind == "extra_forbidden":
        keys = _keys_at(location[:-1])
        typed = str(location[-1])
        hint = did_you_mean(typed, keys) or did_you_mean(re.split("[_-]", typed)[0], keys)
        problem = f"there is no such key.{hint or ' The keys are: ' + ', '.join(keys) + '.'}"
    elif kind == "missing":
        variable = next((name for name, place in VARIABLES.items() if place == location), None)
        problem = f"it is missing. Set it here{f', or in the variable {variable}' if variable else ''}."
    elif kind == "string_pattern_mismatch":
        is_url = "http" in fault["msg"]
        problem = (
            "write a whole address, such as https://host/path."
            if is_url
            else "a name takes lower-case letters, digits, - and _."
        )
    elif kind in ("model_type", "dict_type"):
        problem = "this must be a table with keys of its own."
    else:
        problem = f"{fault['msg'].removeprefix('Value error, ').replace('Input should', 'it should')}."
    return f"{_place(location)}: {problem}"
