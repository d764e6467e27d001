"""A program that turns a page into Markdown. A page can be made to take minutes, so it has a process of its own.

It reads the page from its input. Its arguments are the page's address, and the charset that the server named.
"""

import logging
import re
import resource
import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

MAX_MEMORY_BYTES = 1 << 30
NOT_CONTENT = "script, style, template, svg, iframe, nav, select, button"


def as_markdown(html: bytes, url: str, charset: str) -> str:
    page = BeautifulSoup(html, "html.parser", from_encoding=charset or None)
    for element in page.select(NOT_CONTENT):
        element.extract()
    for image in page.select("img"):
        image.replace_with(f"[image: {image['alt']}]" if image.get("alt") else "")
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


if __name__ == "__main__":
    logging.disable()  # The parent reads errors and output as one stream.
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    sys.stdout.buffer.write(as_markdown(sys.stdin.buffer.read(), *sys.argv[1:]).encode(errors="replace"))
