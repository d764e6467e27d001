"""What Discord accepts, how it shows a message, and whom the message pings."""

import functools
import json
import re

from tests.standins.base import SPECS

SUPPRESS_EMBEDS, EPHEMERAL, LOADING = 1 << 2, 1 << 6, 1 << 7
FILE_LIMIT = 10 << 20

_CODE = r"```(?:[\w+#.-]*\n)?(?P<block>.*?)\n?```|`` ?(?P<wide>.+?) ?``|`(?P<code>[^`]+)`"
_MARKUP = re.compile(
    rf"\\(?P<escaped>[^\w\s]|_)|{_CODE}|<(?P<url>https?://[^\s>]+)>|\[(?P<label>[^\]]+)\]\(<?https?://[^\s)]+\)"
    r"|(?P<marker>\*{1,3}|__|~~|\|\||(?<!\w)_)(?P<styled>(?:\\.|[^\\])+?)(?P=marker)|^(?:>|#{1,3}) ",
    re.DOTALL | re.MULTILINE,
)


class Refuse(Exception):
    """Ends a call with one of Discord's errors."""

    def __init__(self, status, code, message):
        self.status, self.code, self.message = status, code, message


class Malformed(Refuse):
    def __init__(self, message, code=50035):
        super().__init__(400, code, message)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def require(condition, why):
    if not condition:
        raise Malformed(why)


def plain(markup):
    def replace(match):
        if inner := match["styled"] or match["label"]:
            return plain(inner)
        return match["escaped"] or match["block"] or match["wide"] or match["code"] or match["url"] or ""

    return _MARKUP.sub(replace, markup).replace("\u200b", "")


def strings_of(embed):
    fields = [text for field in embed.get("fields", ()) for text in (field["name"], field["value"])]
    return [text for text in (embed.get("title"), embed.get("description"), *fields) if text]


def buttons_of(message):
    return [button for row in message.get("components", ()) for button in row["components"]]


def pings_of(body, replied_to):
    """Without `allowed_mentions`, everything pings."""
    content = re.sub(_CODE, "", body.get("content", ""), flags=re.DOTALL)
    allowed = body.get("allowed_mentions") or {"parse": ["users", "roles", "everyone"], "replied_user": True}
    pings = {replied_to} if replied_to and allowed.get("replied_user") else set()
    for kind, pattern in (("users", r"<@!?(\d+)>"), ("roles", r"<@&(\d+)>")):
        found = set(re.findall(pattern, content))
        pings |= found if kind in allowed.get("parse", ()) else found & set(allowed.get(kind, ()))
    if "everyone" in allowed.get("parse", ()) and re.search("@everyone|@here", content):
        pings.add("everyone")
    return pings


def check_message(body, files):
    content, embeds, buttons = body.get("content", ""), body.get("embeds", ()), buttons_of(body)
    if not (content.strip() or embeds or buttons or files):
        raise Malformed("Cannot send an empty message", 50006)
    require(units(content) <= 2000, "content must be 2000 or fewer in length")
    require(len(str(body.get("nonce", ""))) <= 25, "nonce must be 25 or fewer in length")
    require(not (embeds and body.get("flags", 0) & SUPPRESS_EMBEDS), "the embeds would be hidden")
    require(sum(units(text) for embed in embeds for text in strings_of(embed)) <= 6000, "embeds exceed 6000")
    for embed in embeds:
        require(units(embed.get("title", "")) <= 256 and units(embed.get("description", "")) <= 4096, "embed too long")
        for field in embed.get("fields", ()):
            require(field["name"].strip() and units(field["name"]) <= 256, "bad field name")
            require(field["value"].strip() and units(field["value"]) <= 1024, "bad field value")
    require(all(1 <= len(row["components"]) <= 5 for row in body.get("components", ())), "a row holds 1 to 5 buttons")
    require(len({button["custom_id"] for button in buttons}) == len(buttons), "custom_id is repeated")
    require(all(0 < units(button["label"]) <= 80 and units(button["custom_id"]) <= 100 for button in buttons), "button")
    if any(len(data) > FILE_LIMIT for data in files.values()):
        raise Refuse(413, 40005, "Request entity too large")


def check_commands(commands):
    for command in commands:
        require(command.get("integration_types") == [0], "it may be used in a server that the bot is not in")
        if command["type"] != 1:
            require(not command.get("description") and not command.get("options"), "only a slash command has these")
            continue
        options = command.get("options", [])
        for named in (command, *options):
            require(re.fullmatch(r"[-_a-z0-9]{1,32}", named["name"]), f"bad name {named['name']}")
            require(0 < units(named["description"]) <= 100, f"bad description of {named['name']}")
        required = [option.get("required", False) for option in options]
        require(required == sorted(required, reverse=True), "required options must come first")
        require(not any(option.get("choices") and option.get("autocomplete") for option in options), "choices")


@functools.cache
def _spec():
    return json.loads((SPECS / "discord-openapi.json").read_text())


@functools.cache
def _operation(method, path):
    from jsonschema import Draft202012Validator

    operation = _spec()["paths"].get(path, {}).get(method.lower())
    require(operation, f"the spec has no {method} {path}")
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    queries = {parameter["name"] for parameter in operation.get("parameters", ())}
    return queries, Draft202012Validator(schema | {"components": _spec()["components"]})


def check_against_spec(method, path, query, body):
    if SPECS:
        queries, validator = _operation(method, path)
        require(set(query) <= queries, f"unknown query {set(query) - queries}")
        for error in validator.iter_errors(body):
            raise Malformed(f"{error.json_path}: {error.message[:300]}")
