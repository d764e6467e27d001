"""What the Cloud API refuses, and how WhatsApp shows markup."""

import functools
import re

import jsonschema
import yaml

from tests.standins.base import SPECS

COMMON = {"messaging_product", "recipient_type", "to", "recipient", "type", "context", "biz_opaque_callback_data"}
UPLOADS = re.compile(r"text/plain|image/(png|jpeg|webp)|(audio|video)/.*|application/(pdf|msword|vnd\.(ms-|openxml).*)")
CODE = re.compile(r"```\n?(.*?)\n?```|`([^`\n]+)`", re.DOTALL)
STYLE = re.compile(r"(?<![^\W_])(?<!\u2060)([*_~])(?![\s\u2060])(.+?)(?<![\s\u2060])\1(?![^\W_])")


def read_text(markup):
    """What a reader sees."""
    pieces = [piece or "" for piece in CODE.split(markup)]
    for index in range(0, len(pieces), 3):
        while STYLE.search(pieces[index]):
            pieces[index] = STYLE.sub(r"\2", pieces[index])
    return re.sub("[\u200b\u2060]", "", "".join(pieces))


def choices(interactive):
    action = interactive["action"]
    if interactive["type"] == "button":
        return [button["reply"] for button in action["buttons"]]
    return [row for section in action["sections"] for row in section["rows"]]


def problems(message):
    """The limits that hold with or without the spec, and then the spec's."""
    kind = message["type"]
    if unknown := message.keys() - COMMON - {kind}:
        yield f"unknown fields {unknown}"
    if not re.fullmatch(r"\+\d+", message.get("to", "+0")) or not message.keys() & {"to", "recipient"}:
        yield "a phone number goes in `to` with its +, and a user id in `recipient`"
    if kind == "text" and not 1 <= len(message["text"]["body"]) <= 4096:
        yield "text.body must have 1 to 4,096 characters"
    if kind == "interactive":
        offered, buttons = choices(message[kind]), message[kind]["type"] == "button"
        most, longest = (3, 20) if buttons else (10, 24)
        if not 1 <= len(message[kind]["body"]["text"]) <= 1024:
            yield "interactive.body must have 1 to 1,024 characters"
        if not 1 <= len(offered) <= most or any(not 1 <= len(choice["title"]) <= longest for choice in offered):
            yield f"at most {most} choices, with titles of at most {longest} characters"
        if any(len({choice[key] for choice in offered}) < len(offered) for key in ["id"] + ["title"] * buttons):
            yield "duplicate choices"
    # `recipient` is newer than the spec, which requires `to`.
    yield from spec_problems("Message", {"to": message.get("recipient"), **message})


def spec_problems(schema, payload):
    return [error.message[-300:] for error in _validator(schema).iter_errors(payload)] if SPECS else []


@functools.cache
def _components():
    components = yaml.load((SPECS / "whatsapp-openapi-v23.yaml").read_bytes(), yaml.CSafeLoader)["components"]
    for schema in components["schemas"].values():
        for branch in schema.get("allOf", ()):
            # As published, each kind of message forbids the fields that its base requires. COMMON does that job.
            branch.pop("additionalProperties", None)
    return components


@functools.cache
def _validator(schema):
    return jsonschema.Draft202012Validator({"$ref": f"#/components/schemas/{schema}", "components": _components()})
