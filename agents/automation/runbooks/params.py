"""Checking the values given for a runbook's parameters."""

import re
from collections.abc import Mapping

from agents.config.runbooks import ParamSettings, RunbookSettings
from router.failures import Refused
from router.store import Json
from router.text import did_you_mean
from router.text.redaction import MASK, redact

MAX_CHARACTERS = 2000
TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), "true") | dict.fromkeys(("false", "no", "off", "0"), "false")


def usage(name: str, runbook: RunbookSettings) -> str:
    words = [f"/run {name}"]
    for key, param in runbook.params.items():
        word = f"{key}={'|'.join(param.choices) or {'integer': 'N', 'boolean': 'yes|no', 'string': 'TEXT'}[param.type]}"
        words.append(word if param.default is None else f"[{word}]")
    return " ".join(words)


def schema(runbook: RunbookSettings) -> Json:
    properties = {
        key: {"type": param.type, "description": _description(param)}
        | ({"enum": list(param.choices)} if param.choices and param.type == "string" else {})
        for key, param in runbook.params.items()
    }
    required = [key for key, param in runbook.params.items() if param.default is None]
    return {"type": "object", "properties": properties, "required": required}


def _description(param: ParamSettings) -> str:
    limits = {
        "string": f"Matches {param.pattern.pattern}." if param.pattern else "One line, not starting with a dash.",
        "integer": f"From {param.min}." if param.max is None else f"From {param.min} to {param.max}.",
        "boolean": "True or false.",
    }
    default = "" if param.default is None else f"The default is {param.default!r}."
    return " ".join(
        filter(None, (param.description, "One of those listed." if param.choices else limits[param.type], default))
    )


def checked(runbook: RunbookSettings, given: Mapping[str, object]) -> dict[str, str]:
    for key in given:
        if key not in runbook.params:
            raise Refused(f"There is no parameter {key}.{did_you_mean(key, runbook.params)}")
    return {key: checked_value(key, param, given.get(key, param.default)) for key, param in runbook.params.items()}


def checked_value(key: str, param: ParamSettings, given: object) -> str:
    if not isinstance(given, str | int):
        raise Refused(f"{key} is missing." if given is None else f"{key} must be a single {param.type}.")
    value = str(given)
    _check_argument(key, value)
    if param.type == "boolean":
        if value.lower() not in TRUTHS:
            raise Refused(f"{key} is yes or no.")
        return TRUTHS[value.lower()]
    if param.type == "integer":
        if not re.fullmatch(r"[+-]?[0-9]{1,18}", value):
            raise Refused(f"{key} must be a whole number.")
        number = int(value)
        value = str(number)
        if number < param.min:
            raise Refused(f"{key} must be at least {param.min}.")
        if param.max is not None and number > param.max:
            raise Refused(f"{key} must be at most {param.max}.")
    if param.choices:
        same = [choice for choice in param.choices if choice.casefold() == value.casefold()]
        if value not in same and len(same) != 1:
            raise Refused(f"{key} is one of {', '.join(param.choices)}.")
        return value if value in same else same[0]
    if param.pattern and not param.pattern.fullmatch(value):
        raise Refused(f"{key} must match {param.pattern.pattern}.")
    if param.type == "string" and given != param.default:
        check_plain(key, value)
        if not param.pattern and ".." in value.split("/"):
            raise Refused(f"{key} cannot lead out of a folder with `..`, unless the runbook gives it a `pattern`.")
    return value


def check_plain(key: str, value: str) -> None:
    """A value is one plain argument: no program may take it for an option, and an approver sees all of it."""
    _check_argument(key, value)
    if value.lstrip().startswith("-"):
        raise Refused(f"{key} cannot start with a dash.")
    if not value.isprintable():
        raise Refused(f"{key} cannot hold a line break or an invisible character.")


def _check_argument(key: str, value: str) -> None:
    if MASK in redact(value):
        raise Refused(f"{key} holds one of this service's secrets. A command gets those only through `secrets`.")
    if len(value) > MAX_CHARACTERS:
        raise Refused(f"{key} can be {MAX_CHARACTERS} characters long.")
