"""Saying plainly what is wrong with a config, without giving away a secret in it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from agents.config.secret_values import passwords_in
from bot.config.schema import Config
from router.failures import Misconfigured
from router.text import did_you_mean, redaction

Location = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""
MAX_FAULTS_SHOWN = 10
SECRET_KEY = re.compile(r"token|secret$|api.?key|password|^headers$|^env$|^mask$", re.IGNORECASE)
# A token pasted under the wrong key can be recognised only by its shape.
TOKEN_SHAPE = re.compile(
    r"(?:\bxox[a-z]-|\bxapp-|\bsk-|\bgh[a-z]_)[\w-]{8,}|\b\d+:[\w-]{20,}|[\w.-]*[A-Za-z0-9]{24}[\w.-]*"
)
PATTERN_HINTS = {
    "http": "write a whole address, such as https://host/path.",
    "^[A-Za-z_]": "a variable's name takes letters, digits and _.",
    "^[a-z0-9]": "a name takes up to 40 lower-case letters, digits, - and _.",
}


def likely_secrets(value: Any, secret: bool = False) -> Iterable[str]:
    """Guess the secrets in a config that failed validation, whose keys may be misspelt."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from likely_secrets(inner, secret or bool(SECRET_KEY.search(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from likely_secrets(inner, secret)
    elif isinstance(value, str):
        yield from [value.strip()] if secret else passwords_in(value)


def refusal(path: Path | None, faults: list[str]) -> Misconfigured:
    shown = [TOKEN_SHAPE.sub(redaction.MASK, redaction.redact(fault)[:1000]) for fault in faults[:MAX_FAULTS_SHOWN]]
    if len(faults) > MAX_FAULTS_SHOWN:
        shown.append(f"and {len(faults) - MAX_FAULTS_SHOWN} more")
    return Misconfigured("\n".join(f"{path or 'The environment'}: {fault}" for fault in shown))


def key_name(location: Location) -> str:
    """Format as `[table] key`. A trailing list position is left out, unless it is a step's number."""
    names = [part for part in location if part != "[key]"]
    while names and isinstance(names[-1], int) and names[-2:-1] != ["steps"]:
        names.pop()
    *tables, key = (f"{part + 1}" if isinstance(part, int) else part for part in names)
    return f"[{'.'.join(tables)}] {key}" if tables else key


def _keys_at(location: Location) -> list[str]:
    shape: Any = Config
    for part in location:
        if isinstance(shape, type) and issubclass(shape, BaseModel):
            shape = shape.model_fields[str(part)].annotation
        else:
            shape = get_args(shape)[1 if get_origin(shape) is dict else 0]  # A dict's values, or a tuple's items.
        if type(None) in get_args(shape):
            shape = get_args(shape)[0]
    return list(shape.model_fields)


def _wrong_table_hint(location: Location) -> str:
    """A hint for a valid key that is under the wrong table heading, or under none."""
    tables = [
        f"[{name}]"
        for name, field in Config.model_fields.items()
        if get_origin(field.annotation) is not dict and location[-1] in _keys_at((name,))
    ]
    return f" It belongs under {tables[0]}." if len(tables) == 1 else ""


def explain(fault: ErrorDetails) -> str:
    location, kind = fault["loc"], fault["type"]
    if kind == "extra_forbidden":
        keys = _keys_at(location[:-1])
        typed = str(location[-1])
        hint = (
            _wrong_table_hint(location) or did_you_mean(typed, keys) or did_you_mean(re.split("[_-]", typed)[0], keys)
        )
        problem = f"there is no such key.{hint or ' The keys are: ' + ', '.join(keys) + '.'}"
    elif kind == "string_pattern_mismatch":
        problem = next((hint for sign, hint in PATTERN_HINTS.items() if sign in fault["msg"]), f"{fault['msg']}.")
    elif kind in ("model_type", "dict_type"):
        problem = "this must be a table with keys of its own, under a [heading] in single brackets."
    elif kind == "tuple_type":
        problem = 'write a list, such as ["a", "b"].'
    else:
        problem = f"{fault['msg'].removeprefix('Value error, ').replace('Input should', 'it should')}."
    return f"{key_name(location)}: {problem}"
