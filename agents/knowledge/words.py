"""Turning text into search terms. Entries and queries both go through here, so the two stores match alike.

A term holds only letters, digits and `_`, in lower case. Nothing that a person types can become query syntax.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from Stemmer import Stemmer  # type: ignore[import-not-found]

MAX_WORDS, MAX_WORD_CHARACTERS = 20, 64
Word = tuple[str, ...]
"""The terms that an entry must all have, to match one word of a query."""

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, in which spaces do not set words apart.
UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
INDIC_VOWELS = "\u0900-\u0963\u0981-\u0df3"  # `\w` leaves them out.
PART = rf"(?:[^\W_{UNSPACED}]|[{INDIC_VOWELS}])+"
JOINT = r"[-_./\\:@]+"
PIECE = re.compile(rf"([{UNSPACED}]+)|({PART}(?:{JOINT}{PART})*)")
ACCENTS = re.compile("[\u0300-\u036f\u00ad]")
FILLER = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be been but by can could did do does for from had has have how i if in is it
        its me my of on or our s should so t that the their them there these they this to us was we were what when
        where which who why will with would you your""",
    )
)


def folded(text: str) -> str:
    """Without case, accents or compatibility forms."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    return str(Stemmer("english", 0).stemWord(word))  # A stemmer is cheap to make, and threads cannot share one.


def _parts(name: str) -> list[str]:
    return [_stem(part[:MAX_WORD_CHARACTERS]) for part in ((name,) if name.isalnum() else re.split(JOINT, name))]


def terms(text: str) -> list[str]:
    """Each word's stem. An identifier, a path or unspaced text gives its parts, and each pair of neighbouring parts."""
    found: list[str] = []
    for unspaced, name in PIECE.findall(folded(text)):
        parts = list(unspaced) or _parts(name)
        found += parts
        if len(parts) > 1:
            found += map("_".join, pairwise(parts))
    return found


def of_query(text: str) -> list[Word]:
    """The first `MAX_WORDS`. Words such as "the" count only if there are no others."""
    pieces = PIECE.findall(folded(text))
    words: list[Word] = []
    for unspaced, name in [piece for piece in pieces if piece[1] not in FILLER] or pieces:
        parts = list(unspaced) or _parts(name)
        if name or len(parts) == 1:
            words.append(tuple(dict.fromkeys(parts))[:MAX_WORDS])  # So that `order_id` also finds "the order's id".
        words += [("_".join(pair),) for pair in pairwise(parts)]
    return list(dict.fromkeys(words))[:MAX_WORDS]
