"""A program that turns pages into Markdown. A page can be made to take minutes, so it has a process of its own.

For each page, it reads a line of JSON with the size, the address and the charset, and then the page. It writes the
text and a NUL. Its arguments are the seconds that it may spend on one page, and on waiting for the next.
"""

import json
import re
import resource
import signal
import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

MAX_MEMORY_BYTES = 1 << 30
NOT_CONTENT = "script, style, template, svg, iframe, nav, select, button"


def as_markdown(html: bytes, url: str, charset: str) -> str:
    page = BeautifulSoup(html, "html.parser", from_encoding=charset or _utf_8_if_valid(html))
    for element in page.select(NOT_CONTENT):
        element.extract()
    for image in page.select("img"):
        image.replace_with(f"[image: {image['alt']}]" if image.get("alt") else "")
    if base := page.select_one("base[href]"):
        with suppress(ValueError):
            url = urljoin(url, str(base["href"]))
    for link in page.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    title = page.title.extract().get_text().strip() if page.title else ""
    content = page.find("main") or page
    converter = MarkdownConverter(heading_style="ATX", escape_asterisks=False, escape_underscores=False)
    try:
        text = converter.convert_soup(content)
    except RecursionError:
        text = content.get_text("\n")
    return re.sub(r"\n{3,}", "\n\n", f"{title}\n\n{text}").strip()


def _utf_8_if_valid(html: bytes) -> str | None:
    """Beautiful Soup would guess before it tries UTF-8, and can guess wrong."""
    with suppress(UnicodeDecodeError):
        html.decode()
        return "utf-8"
    return None


def serve(converting_seconds: int, idle_seconds: int) -> None:
    """An alarm ends the process, even inside a regular expression."""
    while True:
        signal.alarm(idle_seconds)
        if not (line := sys.stdin.buffer.readline()):
            return
        signal.alarm(converting_seconds)
        size, url, charset = json.loads(line)
        text = as_markdown(sys.stdin.buffer.read(size), url, charset)
        sys.stdout.buffer.write(text.replace("\0", "").encode(errors="replace") + b"\0")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    serve(*map(int, sys.argv[1:]))
