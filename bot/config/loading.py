"""Finding and reading the config file, and saying plainly what is wrong with it."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from platformdirs import user_config_path
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from agents.wording import did_you_mean
from bot.config.checks import cross_check
from bot.config.schema import Config, passwords_in
from router import redaction
from router.codec import Json
from router.errors import Misconfigured

FILE_NAME = "crewline.toml"
MAX_BYTES = 4 << 20
MISSING = "it is missing."
MAX_DEPTH = 12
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
SECRET_KEY = re.compile(r"token|secret$|api.?key|password|^headers$|^env$", re.IGNORECASE)
# A token that was pasted in the wrong place is known by its shape alone.
TOKEN_SHAPE = re.compile(
    r"(?:\bxox[a-z]-|\bxapp-|\bsk-|\bgh[a-z]_)[\w-]{8,}|\b\d+:[\w-]{20,}|[\w.-]*[A-Za-z0-9]{24}[\w.-]*"
)
PATTERN_HINTS = {
    "http": "write a whole address, such as https://host/path.",
    "^[A-Za-z_]": "a variable's name takes letters, digits and _.",
    "^[a-z0-9]": "a name takes up to 40 lower-case letters, digits, - and _.",
}
TOML_HINTS = {
    "twice|overwrite|Duplicate": "Each table, name and key can appear only once.",
    r"Unescaped|hex value": "Put text that has backslashes in 'single quotes'.",
    "": 'Write key = "text", with straight quotes, plain spaces and # before a comment.',
}


def default_path() -> Path:
    return user_config_path("crewline") / FILE_NAME


def find(given: Path | None) -> Path | None:
    """`--config`, `CREWLINE_CONFIG`, this folder, then the user's config folder."""
    if named := given or os.environ.get("CREWLINE_CONFIG"):
        return Path(os.path.expanduser(named)).absolute()
    return next((path.absolute() for path in (Path(FILE_NAME), default_path()) if path.exists()), None)


def load(path: Path | None, environment: Mapping[str, str] = os.environ) -> Config:
    """The checked config. From here on its secrets are redacted everywhere."""
    return parse(_read(path) if path else {}, path, environment)


def parse(tables: Json, path: Path | None, environment: Mapping[str, str]) -> Config:
    faults: list[str] = []
    tables = _resolved(tables, (), environment, faults)
    for variable, (table, key) in VARIABLES.items():
        given = environment.get(variable, "").strip()
        if isinstance(values := tables.setdefault(table, {}) if given else tables.get(table), dict):
            if not str(values.get(key, "")).strip():
                values.pop(key, None)
            if given:
                values.setdefault(key, given)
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
    redaction.protect(_likely_secrets(tables))
    raise _refusal(path, faults)


def _likely_secrets(value: Any, secret: bool = False) -> Iterable[str]:
    """In tables that did not pass, whose keys may be misspelt."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _likely_secrets(inner, secret or bool(SECRET_KEY.search(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _likely_secrets(inner, secret)
    elif isinstance(value, str):
        yield from [value.strip()] if secret else passwords_in(value)


def _refusal(path: Path | None, faults: list[str]) -> Misconfigured:
    shown = [TOKEN_SHAPE.sub(redaction.MASK, redaction.redact(fault)[:1000]) for fault in faults[:MAX_FAULTS_SHOWN]]
    if len(faults) > MAX_FAULTS_SHOWN:
        shown.append(f"and {len(faults) - MAX_FAULTS_SHOWN} more")
    return Misconfigured("\n".join(f"{path or 'The environment'}: {fault}" for fault in shown))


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
        raise _refusal(path, [f"it is not valid TOML: {error}. {hint}"]) from None


def _resolved(value: Any, location: tuple[str | int, ...], environment: Mapping[str, str], faults: list[str]) -> Any:
    """With each `"env:NAME"` replaced by that variable."""
    if len(location) > MAX_DEPTH:
        faults.append(f"{_place(location)}: it is nested too deeply.")
        return None
    if isinstance(value, dict):
        return {key: _resolved(inner, (*location, key), environment, faults) for key, inner in value.items()}
    if isinstance(value, list):
        return [_resolved(inner, (*location, n), environment, faults) for n, inner in enumerate(value)]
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


def _home_of(location: tuple[str | int, ...]) -> str:
    """For a key that is right, but stands under the wrong heading or none."""
    homes = [
        f"[{name}]"
        for name, field in Config.model_fields.items()
        if get_origin(field.annotation) is not dict and location[-1] in _keys_at((name,))
    ]
    return f" It belongs under {homes[0]}." if len(homes) == 1 else ""


def _explain(fault: ErrorDetails) -> str:
    location, kind = fault["loc"], fault["type"]
    if kind == "extra_forbidden":
        keys = _keys_at(location[:-1])
        typed = str(location[-1])
        hint = _home_of(location) or did_you_mean(typed, keys) or did_you_mean(re.split("[_-]", typed)[0], keys)
        problem = f"there is no such key.{hint or ' The keys are: ' + ', '.join(keys) + '.'}"
    elif kind == "missing":
        variable = next((name for name, place in VARIABLES.items() if place == location), None)
        problem = f"{MISSING} Set it here{f', or in the variable {variable}' if variable else ''}."
    elif kind == "string_pattern_mismatch":
        problem = next((hint for sign, hint in PATTERN_HINTS.items() if sign in fault["msg"]), f"{fault['msg']}.")
    elif kind in ("model_type", "dict_type"):
        problem = "this must be a table with keys of its own, under a [heading] in single brackets."
    elif kind == "tuple_type":
        problem = 'write a list, such as ["a", "b"].'
    else:
        problem = f"{fault['msg'].removeprefix('Value error, ').replace('Input should', 'it should')}."
    return f"{_place(location)}: {problem}"
