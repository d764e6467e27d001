"""What the Bot API refuses: bad HTML, and parameters that its reference does not describe."""

import functools
import html
import json
import re

from aiohttp import web

from tests.standins.base import SPECS

TAGS = {"a", "b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "tg-spoiler", "code", "pre", "blockquote"}
PIECE = re.compile(r"""<(/?)([^\s>]*)((?:"[^"]*"|'[^']*'|[^>])*)(>?)|[^<]+""")
ENTITY = re.compile(r"&(?:lt|gt|amp|quot|#\d+|#x[0-9a-fA-F]+);")
MENTION = re.compile(r"(?<!\w)@(\w{3,32})")
SCALARS = {"Integer": int, "Float": float, "String": str, "Boolean": bool, "InputFile": web.FileField}


class BadRequest(Exception):
    """A 400. `ours` is false where a correct client could not have known."""

    def __init__(self, why, ours=True):
        super().__init__(why)
        self.ours = ours


def units(text):
    return len(text.encode("utf-16-le")) // 2


def read_html(markup):
    """The text that a reader sees, and whom it notifies."""
    text, pings, open_tags = [], set(), []
    for piece in PIECE.finditer(markup):
        closing, name, attributes, end = piece.groups()
        if name is None:
            text.append(ENTITY.sub(lambda entity: html.unescape(entity[0]), piece[0]))
            if not {"code", "pre", "a"} & set(open_tags):
                pings.update(MENTION.findall(text[-1]))
        elif not end or name not in TAGS:
            raise BadRequest(f'can\'t parse entities: Unsupported start tag "{name}" at byte offset {piece.start()}')
        elif not closing:
            open_tags.append(name)
            pings.update(re.findall(r"href=.tg://user\?id=(\d+)", attributes))
        elif not open_tags or open_tags.pop() != name:
            raise BadRequest(f"can't parse entities: Unmatched end tag at byte offset {piece.start()}")
    if open_tags:
        raise BadRequest(f"can't parse entities: Can't find end tag corresponding to start tag \"{open_tags[-1]}\"")
    return "".join(text).strip(), pings


def read_text(markup, parse_mode, limit):
    if parse_mode not in (None, "HTML"):
        raise BadRequest("unsupported parse_mode")
    text, pings = read_html(markup if parse_mode else html.escape(markup))
    if units(text) > limit or len(markup.encode()) > 32_768:
        raise BadRequest("message is too long")
    return text, pings


def read_buttons(markup):
    keys = [key for row in (markup or {}).get("inline_keyboard", []) for key in row]
    if not all(key["text"] and 1 <= len(key["callback_data"].encode()) <= 64 for key in keys):
        raise BadRequest("BUTTON_DATA_INVALID")
    return {key["text"]: key["callback_data"] for key in keys}


@functools.cache
def spec():
    return json.loads((SPECS / "telegram-bot-api.json").read_text())


def check_call(method, parameters):
    if SPECS and (problem := _problem(parameters, spec()["methods"][method].get("fields", []))):
        raise BadRequest(f"{method}: {problem}")


def check_update(update):
    """The stand-in's own updates keep to the reference as well."""
    assert not SPECS or _is(update, "Update"), update


def _problem(value, fields):
    described = {field["name"]: field for field in fields}
    for name, field in described.items():
        if field["required"] and name not in value:
            return f"{name} is missing"
    for name, item in value.items():
        if name not in described or not any(_is(item, kind) for kind in described[name]["types"]):
            return f"{name} cannot be {item!r}"
    return None


def _is(value, kind):
    if kind.startswith("Array of "):
        return isinstance(value, list) and all(_is(item, kind.removeprefix("Array of ")) for item in value)
    if kind in SCALARS:
        return type(value) is SCALARS[kind]
    described = spec()["types"][kind]
    if "subtypes" in described:
        return any(_is(value, subtype) for subtype in described["subtypes"])
    return isinstance(value, dict) and not _problem(value, described.get("fields", []))
