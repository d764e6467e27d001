"""Fetching an address, and turning the answer into text for an agent."""

import re
from contextlib import suppress
from email.message import Message
from urllib.parse import urljoin

from agents.egress import converter
from agents.egress.client import WHOLE_BYTES, Client, WholeAnswer
from agents.egress.targets import AS_SENT, Target
from agents.sandbox.process import MB
from router.failures import Refused
from router.text.decoding import decode

MAX_REDIRECTS = 5
HAS_SCHEME = re.compile(r"[\w+.-]+://")
HEADERS = {"User-Agent": "crewline", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
CUT = f"Only its first {WHOLE_BYTES // MB} MB were read."


async def fetch(client: Client, url: str) -> tuple[Target, WholeAnswer]:
    """Each redirect is judged as a new request."""
    target = Target.parse(url if HAS_SCHEME.match(url) else f"https://{url}")
    for _ in range(MAX_REDIRECTS + 1):
        answer = await client.read("GET", target, HEADERS)
        if answer.status not in (301, 302, 303, 307, 308) or "Location" not in answer.headers:
            return target, answer
        try:
            target = Target.parse(urljoin(target.url, answer.headers["Location"]), AS_SENT)
        except ValueError:
            raise Refused("It redirects to something that is not an address.") from None
    raise Refused(f"It redirects more than {MAX_REDIRECTS} times.")


def content_type(answer: WholeAnswer) -> tuple[str, str]:
    """The media type and the charset."""
    parsed = Message()
    parsed["Content-Type"] = answer.headers.get("Content-Type", "")
    charset = parsed.get_content_charset("")
    return parsed.get_content_type(), charset if charset.isprintable() else ""


def plain_text(answer: WholeAnswer) -> str | None:
    """None if it is not text."""
    if (charset := content_type(answer)[1]) not in ("", "utf-8", "punycode", "idna"):  # The last two are slow.
        with suppress(LookupError, ValueError):
            return answer.body.decode(charset, "replace")
    text, _, readable = decode(answer.body, "It", cut=answer.cut)
    return text if readable else None


async def readable_text(target: Target, answer: WholeAnswer) -> str | None:
    media_type, charset = content_type(answer)
    if media_type not in ("text/html", "application/xhtml+xml"):
        return plain_text(answer)
    return await converter.to_markdown(answer.body, target.url, charset)
