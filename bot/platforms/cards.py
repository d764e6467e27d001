"""A card as lines of text, for platforms that have no card of their own."""

from collections.abc import Callable

from router.markdown.split import units
from router.messages import Card

ICONS = {"queued": "🕓", "working": "⚙️", "waiting": "✋", "good": "✅", "bad": "❌"}


def truncate(text: str, limit: int) -> str:
    """Cut text to at most `limit` UTF-16 units, without splitting a character."""
    return text.encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` UTF-16 units."""
    text = " ".join(text.split())
    return text if units(text) <= limit else truncate(text, limit - 1).rstrip() + "…"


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
