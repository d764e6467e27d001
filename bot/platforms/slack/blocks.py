"""Turning a part into the `text` and `blocks` of a Slack message."""

import re

from bot.platforms.cards import ICONS
from bot.platforms.shortening import clip
from router.http.client import Json
from router.markdown.dialects import SLACK
from router.messages import Button, Card
from router.platforms.protocol import REPEAT_MARK, Part

# A text with buttons goes in a section block, which holds 3,000 characters, pings and repeat mark included.
TEXT_LIMIT = 2850
UPDATE_BYTES = 4000
LABEL_LIMIT = 75


def content(part: Part, *, repeat: bool = False) -> Json:
    """The arguments for both `chat.postMessage` and `chat.update`."""
    prefix = " ".join([*(f"<@{user}>" for user in _pinged(part)), *[f"_{REPEAT_MARK}_"] * repeat])
    if part.card:
        text = f"{prefix} {SLACK.escape(part.card.title)}".strip()
        blocks = [_section(prefix)] if prefix else []
        blocks.append(_card(part.card))
    else:
        # A quote or a fence only works at the start of a line.
        separator = "\n" if "\n" in part.text or part.text.startswith((">", "&gt;", "```")) else " "
        text = f"{prefix}{separator}{part.text}" if prefix else part.text
        if not part.buttons and len(text.encode()) <= UPDATE_BYTES:
            return {"text": text}
        blocks = [_section(text)] if text else []
    # In a message with blocks, `text` shows only in notifications. A character takes at most four bytes.
    return {"text": text[: UPDATE_BYTES // 4], "blocks": blocks + _actions(part.buttons)}


def caption(part: Part, name: str) -> list[Json]:
    """The blocks to post with a file. An upload takes no metadata, so the part's key is the block's id."""
    mention = [each for user in _pinged(part) for each in ({"type": "user", "user_id": user}, _text(" "))]
    return [_rich_text([*mention, _text(name)]) | {"block_id": part.key}, *_actions(part.buttons)]


def _pinged(part: Part) -> list[str]:
    return [user for user in part.pinged if re.fullmatch(r"[UW][A-Z0-9]{1,16}", user)]


def _section(mrkdwn: str) -> Json:
    # Without `verbatim`, Slack turns a bare @here into a ping; without `expand`, it folds a long text away.
    return {"type": "section", "text": {"type": "mrkdwn", "text": mrkdwn, "verbatim": True}, "expand": True}


def _card(card: Card) -> Json:
    """Rich text has no markup, so nothing in a card can format itself or ping anyone."""
    elements = [_text(f"{ICONS[card.tone]} {card.title}", bold=True)]
    for label, value in card.fields:
        elements += [_text(f"\n{label}:", bold=True), _text(f" {value}")]
    if card.checklist:
        elements.append(_text("\n\n" + "\n".join(card.checklist)))
    return _rich_text(elements)


def _rich_text(elements: list[Json]) -> Json:
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}


def _text(text: str, *, bold: bool = False) -> Json:
    return {"type": "text", "text": text, "style": {"bold": True}} if bold else {"type": "text", "text": text}


def _actions(buttons: tuple[Button, ...]) -> list[Json]:
    elements = [
        {
            "type": "button",
            "action_id": f"press-{number}",
            "text": {
                "type": "plain_text",
                "text": clip(button.label.strip() or button.command, LABEL_LIMIT),
                "emoji": False,
            },
            "value": button.command,
        }
        for number, button in enumerate(buttons)
    ]
    return [{"type": "actions", "elements": elements}] if elements else []
