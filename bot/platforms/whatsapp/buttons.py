"""A text with buttons, as an interactive message."""

from collections.abc import Sequence

from bot.platforms.shortening import clip
from router.http.client import Json
from router.markdown.split import units
from router.messages import Button


def choices(text: str, buttons: Sequence[Button]) -> Json:
    """Reply buttons take three short, distinct labels. Anything more becomes a list."""
    labels = {button.label for button in buttons}
    if len(labels) == len(buttons) <= 3 and all(units(label) <= 20 for label in labels):
        replies = [{"type": "reply", "reply": {"id": button.command, "title": button.label}} for button in buttons]
        return {"type": "button", "body": {"text": text}, "action": {"buttons": replies}}
    rows = [
        {"id": button.command, "title": clip(button.label, 24)}
        | ({"description": clip(button.label, 72)} if units(button.label) > 24 else {})
        for button in buttons
    ]
    return {"type": "list", "body": {"text": text}, "action": {"button": "Choose", "sections": [{"rows": rows}]}}
