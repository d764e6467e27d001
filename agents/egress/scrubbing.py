"""Taking a connection's credentials out of an answer that echoes them, as it streams past."""

from collections.abc import Iterable

from router.text.redaction import MASK, spellings


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form.encode() for form in spellings(secrets)}
        forms |= {form.replace(b"/", b"\\/") for form in forms}  # PHP writes JSON so.
        # Each form costs a pass over the answer, and masking a token also spoils `Bearer TOKEN`.
        self._forms = [form for form in forms if not any(other in form for other in forms - {form})]
        self._longest = max(map(len, self._forms), default=1)
        self._first_bytes = {form[0] for form in self._forms}
        self._held = b""

    def whole(self, data: bytes) -> bytes:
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
