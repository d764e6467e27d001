"""Fitting a label into a platform's limit."""

from router.markdown.split import units


def truncate(text: str, limit: int) -> str:
    """Cut text to at most `limit` UTF-16 units, without splitting a character."""
    return text.encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` UTF-16 units."""
    text = " ".join(text.split())
    return text if units(text) <= limit else truncate(text, limit - 1).rstrip() + "…"
