"""How Slack checks and shows a message, and whom it notifies."""

import functools
import json
import re

from tests.standins.base import SPECS

TOKEN = re.compile(r"<([^<>|\s]+)(?:\|([^<>]*))?>")
CODE = re.compile(r"```\n?(.*?)\n?```|`([^`\n]+)`", re.DOTALL)
STYLE = re.compile(r"(?<![^\W_])(?<!\u00ad)([*_~])(?![\s\u00ad])([^\n]+?)(?<![\s\u00ad])\1(?![^\W_])")
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060"))


class Refusal(Exception):
    """An `ok: false` answer. `malformed` ones are the caller's fault, and count as violations."""

    def __init__(self, code, malformed="", **fields):
        self.code, self.malformed, self.fields = code, malformed, fields


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def render(mrkdwn):
    pieces = CODE.split(mrkdwn)
    for at in range(0, len(pieces), 3):
        changed = True
        while changed:
            pieces[at], changed = STYLE.subn(r"\2", pieces[at])
    text = TOKEN.sub(lambda found: found[2] or found[1], "".join(filter(None, pieces)))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").translate(INVISIBLE)


def nodes(value):
    """Every object inside some blocks, in reading order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from nodes(item)


def reading(message):
    """What a reader sees. Blocks hide `text`."""
    if not message.get("blocks"):
        return render(message.get("text", ""))
    blocks = [block for block in message["blocks"] if block["type"] != "actions"]
    return "\n".join("".join(map(_read, nodes(block))) for block in blocks)


def _read(node):
    if node.get("type") == "user":
        return "@" + node["user_id"]
    text = node["text"] if isinstance(node.get("text"), str) else ""
    return render(text) if node.get("type") == "mrkdwn" else text


def buttons(message):
    return [node for node in nodes(message.get("blocks")) if node.get("type") == "button"]


def pings(message):
    found = _pings(message.get("text", ""), message.get("link_names") or message.get("parse") == "full")
    for node in nodes(message.get("blocks")):
        if node.get("type") == "mrkdwn":
            found |= _pings(node["text"], not node.get("verbatim"))
        elif node.get("type") in ("user", "usergroup", "broadcast"):
            found.add(node.get("user_id") or node.get("usergroup_id") or "everyone")
    return found


def _pings(mrkdwn, link_names):
    names = re.findall(r"<(?:@|!subteam\^|!(?=here|channel|everyone))(\w+)[|>]", mrkdwn)
    if link_names:
        names += re.findall(r"(?<![\w<])@(\w+)", mrkdwn)
    return {"everyone" if name in ("here", "channel") else name for name in names}


def check_content(message):
    text, blocks = message.get("text", ""), message.get("blocks") or []
    if not text and not blocks:
        raise Refusal("no_text", "nothing to show")
    if len(text) > 4000:
        raise Refusal("msg_too_long", "Slack would break a text of over 4,000 characters into several messages")
    check_blocks(blocks)


def check_blocks(blocks):
    problems = [problem for node in nodes(blocks) if (problem := _problem(node))]
    if len(blocks) > 50 or sum(len(_read(node)) for node in nodes(blocks)) > 13_000:
        problems.append("too many blocks, or too much text in them")
    # Slack's sample has neither rich text nor `expand`; both are in the SDK's models.
    sampled = [{k: v for k, v in block.items() if k != "expand"} for block in blocks if block["type"] != "rich_text"]
    if SPECS:
        problems += departures(sampled, spec("shapes")["BlockActionPayload"]["message"]["blocks"], "blocks")
    if problems:
        raise Refusal("invalid_blocks", "; ".join(problems))


def _problem(node):
    match node.get("type"):
        case "section":
            fits = len(node["text"]["text"]) <= 3000
        case "mrkdwn" | "plain_text" | "text":
            fits = bool(node["text"])
        case "actions":
            ids = [element["action_id"] for element in node["elements"]]
            fits = 0 < len(ids) == len(set(ids)) <= 25
        case "button":
            label = node["text"]
            fits = label["type"] == "plain_text" and len(label["text"]) <= 75 and 0 < len(node["value"]) <= 2000
        case "rich_text" | "rich_text_section":
            fits = bool(node["elements"]) and len(node.get("block_id", "")) <= 255
        case kind:
            fits = kind in (None, "user", "usergroup", "broadcast")
    return None if fits else f"bad {node['type']}"


@functools.cache
def spec(name):
    return json.loads((SPECS / f"slack-{name}.json").read_text())


def departures(value, sample, path):
    """Where `value` has a field or a type that Slack's sample lacks."""
    if value is None or sample in ({}, []):
        return []
    if type(value) is not type(sample):
        return [f"{path} is a {type(value).__name__}"]
    if isinstance(value, list):
        return [found for item in value for found in departures(item, _alike(item, sample), path)]
    if not isinstance(value, dict):
        return []
    if value.get("type") == "mrkdwn":  # Where either kind of text may stand, a sample shows only one.
        sample = {"type": "", "text": "", "verbatim": False}
    unknown = [f"{path}.{key} is unknown" for key in value if key not in sample]
    return unknown + [d for key in value.keys() & sample for d in departures(value[key], sample[key], f"{path}.{key}")]


def _alike(item, samples):
    same_type = (sample for sample in samples if isinstance(item, dict) and sample.get("type") == item.get("type"))
    return next(same_type, samples[0])
