"""Markdown as the words that a reader sees."""

from router.markdown.dialects import PLAIN
from router.markdown.parse import parse


def plain_text(markdown: str) -> str:
    """A link keeps its address."""
    blocks = parse(markdown, table_width=PLAIN.table_width)
    return "\n\n".join("\n".join(map(PLAIN.line, block.lines)) for block in blocks)
