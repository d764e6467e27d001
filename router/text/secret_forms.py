"""What a secret looks like once a program has escaped, encoded or rearranged it."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote

SHORTEST_SECRET = 8
"""A shorter secret can occur in ordinary text by chance."""
SETTING = re.compile(r"""(?:export |- )?["']?(?P<name>[A-Za-z_][\w.-]*)["']? *(?::(?: +|$)|= *(?=[^=]))(?P<value>.*)""")
"""A line of YAML, JSON, an INI file or a `.env` file."""
HEADING = re.compile(r"-----.*-----|\[[\w .-]+\]")


def spellings(secrets: Iterable[str]) -> set[str]:
    """Each secret as it is, and as it would be written inside JSON or a URL."""
    return {
        form
        for secret in filter(None, map(str.strip, secrets))
        for form in (secret, json.dumps(secret, ensure_ascii=False)[1:-1], quote(secret, safe="", errors="replace"))
    }


def printed_forms(secret: str) -> set[str]:
    """Its spellings, and the other ways in which a program that was given it is likely to print it."""
    return {*spellings([secret]), *_quoted(secret), *_in_base64(secret), *_lines(secret)}


def however_spaced(secret: str) -> re.Pattern[str]:
    """Matches a secret of several lines that has been joined, indented or given other line ends."""
    return re.compile(r"\s*+".join(map(re.escape, secret.split())))


def _quoted(secret: str) -> Iterator[str]:
    yield secret.replace("'", r"'\''")  # set -x
    yield secret.replace("'", "'\"'\"'")  # shlex.quote
    yield re.sub(r'[$`"\\]', r"\\\g<0>", secret)  # export -p
    yield re.sub(r"""[ !"$&'()*,;<>?\[\\\]^`{|}]""", r"\\\g<0>", secret)  # printf %q
    yield repr(secret)[1:-1]
    yield repr(f'"{secret}')[2:-1]  # In a string that has both kinds of quote, Python escapes the single ones.
    yield json.dumps(secret)[1:-1]


def _in_base64(secret: str) -> Iterator[str]:
    """Base64 takes three bytes at a time, so a secret reads in one of three ways, depending on what precedes it."""
    for before, shared in enumerate((0, 2, 3)):
        data = bytes(before) + secret.encode(errors="replace")
        # The characters at both ends also depend on the secret's neighbours.
        own = b64encode(data).decode()[shared : len(data) * 4 // 3]
        if len(own) >= SHORTEST_SECRET:
            yield own


def _lines(secret: str) -> Iterator[str]:
    """A program may print only some. A line such as `apiVersion: v1`, or a lone brace, is in other text too."""
    for line in map(str.strip, secret.splitlines()):
        if len(line) >= SHORTEST_SECRET and not (SETTING.fullmatch(line) or HEADING.fullmatch(line)):
            yield line
