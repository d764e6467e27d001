"""Taking a connection's credentials out of an answer that echoes them, as it streams past."""

import re
from collections.abc import Collection

from router.text.redaction import MASK
from router.text.secret_forms import spellings

MAY_BE_ESCAPED = re.compile(r"[^\w.-]", re.ASCII)


class Scrubber:
    def __init__(self, secrets: Collection[str]) -> None:
        forms = {form.encode() for form in spellings(secrets)}
        forms |= {form.replace(b"/", b"\\/") for form in forms}  # PHP writes JSON so.
        self._forms = _innermost(forms)
        # Each search is a pass over the answer. One for a piece that all forms share usually rules the rest out.
        self._clues = _innermost({max(MAY_BE_ESCAPED.split(secret), key=len).encode() for secret in secrets})
        self._longest = max(map(len, self._forms), default=1)
        self._first_bytes = {form[0] for form in self._forms}
        self._held = b""

    def whole(self, data: bytes) -> bytes:
        if any(clue in data for clue in self._clues):
            for form in self._forms:
                data = data.replace(form, MASK.encode())
        return data

    def feed(self, chunk: bytes) -> bytes:
        """The end is held back if a secret could begin there."""
        data = self.whole(self._held + chunk)
        last = max(len(data) - self._longest + 1, 0)
        starts = (at for at in range(last, len(data)) if data[at] in self._first_bytes)
        cut = next((at for at in starts if any(form.startswith(data[at:]) for form in self._forms)), len(data))
        self._held = data[cut:]
        return data[:cut]

    def finish(self) -> bytes:
        return self._held


def _innermost(texts: set[bytes]) -> list[bytes]:
    """Those that hold no other. Masking a token also spoils `Bearer TOKEN`."""
    return [text for text in texts if not any(other in text for other in texts - {text})]
