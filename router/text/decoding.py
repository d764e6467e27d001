"""Turning bytes into text for an agent. They are read as UTF-8, and the agent is told when they are something else."""

import codecs
import re
from typing import NamedTuple

from router.text.large import slices

SAMPLE_CHARACTERS = 10_000
HOW_TO_CONVERT = "`file` names the likely encoding, and `iconv -f ENCODING -t UTF-8` converts it."


class Decoded(NamedTuple):
    text: str
    warning: str = ""
    """Why the text may be garbled, and how to convert it. Empty for UTF-8 text."""
    readable: bool = True


def decode(data: bytes, subject: str, *, cut: bool = False) -> Decoded:
    """`subject` names the data in the warning. Data that was `cut` may end in the middle of a character."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    pieces = [*(decoder.decode(piece) for piece in slices(data)), decoder.decode(b"", final=not cut)]
    text = "".join(pieces)
    sample = text[:SAMPLE_CHARACTERS]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Decoded(text, f"{subject} is not UTF-8, but probably UTF-16. {HOW_TO_CONVERT}", readable=False)
    # A log with a stray NUL is still text.
    if "\0" in sample and len(re.findall("[\0-\x08\ufffd]", sample)) > max(1, len(sample) / 10):
        return Decoded(text, f"{subject} is not text in UTF-8, but binary or UTF-16. {HOW_TO_CONVERT}", readable=False)
    marks = sum(piece.count("\ufffd") for piece in pieces)
    if invalid := marks and marks - data.count("\ufffd".encode()):
        return Decoded(
            text,
            f"{subject} is not valid UTF-8: \ufffd stands for bytes that could not be read ({invalid:,} in all). "
            f"Unless they are strays, it is in another encoding, such as Windows-1252 or Shift-JIS. {HOW_TO_CONVERT}",
        )
    return Decoded(text)
