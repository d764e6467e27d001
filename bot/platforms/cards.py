"""A card as lines of text, for platforms that have no card of their own."""

from collections.abc import Callable

from bot.platforms.shortening import clip
from router.markdown.split import units
from router.messages import Card

ICONS = {"queued": "🕓", "working": "⚙️", "waiting": "✋", "good": "✅", "bad": "❌"}


def card_text(card: Card, escape: Callable[[str], str], bold: str, limit: int) -> str:
    """`bold` is a format such as `"<b>{}</b>"`. Every string is shortened, if need be, until the whole fits `limit`."""
    width = 400
    while True:
        lines = [f"{ICONS[card.tone]} {bold.format(escape(clip(card.title, 2 * width)))}"]
        lines += [escape(f"{clip(label, width)}: {clip(value, width)}") for label, value in card.fields]
        if card.checklist:
            lines += ["", *(escape(clip(line, width)) for line in card.checklist)]
        text = "\n".join(lines)
        if units(text) <= limit or width == 1:
            return text
        width //= 2
