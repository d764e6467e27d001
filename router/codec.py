"""Values as the JSON in which they are stored."""

from typing import Any

import orjson

from router.messages import Address, Button, Card, Reply

Json = dict[str, Any]
load = orjson.loads


def dump(value: Any) -> str:
    return orjson.dumps(value).decode()


def load_reply(stored: str) -> Reply:
    fields = load(stored)
    if card := fields["card"]:
        fields["card"] = Card(card["title"], card["tone"], tuple(map(tuple, card["fields"])), tuple(card["checklist"]))
    fields["address"] = Address(**fields["address"])
    fields["buttons"] = tuple(Button(**button) for button in fields["buttons"])
    fields["files"] = tuple(fields["files"])
    return Reply(**fields)
