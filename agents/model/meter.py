"""What a call has used so far. The API counts the output only at the end, which a cut stream never reaches."""

import time
from dataclasses import replace

from agents.model.prices import Usage

CHARACTERS_A_TOKEN = 3
TOKENS_A_SECOND = 60
"""Thinking is paid for but not streamed, so it is counted by the time that it takes."""
COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class Meter:
    def __init__(self, max_tokens: int, input_tokens: int) -> None:
        self._max_tokens, self._input_tokens = max_tokens, input_tokens
        self.began, self.reported = False, Usage()
        self._writing_since: float | None = None
        self._characters = self.searches = 0

    def report(self, usage: object) -> None:
        """Take the API's own counts."""
        counts = [getattr(usage, name, 0) for name in COUNTS]
        counts.append(getattr(getattr(usage, "server_tool_use", None), "web_search_requests", 0))
        self.began, self.reported = True, Usage(*(count or 0 for count in counts))

    def add_output(self, text: str = "") -> None:
        self._writing_since = self._writing_since or time.monotonic()
        self._characters += len(text) if text.isascii() else len(text.encode())

    @property
    def has_output(self) -> bool:
        return self._writing_since is not None

    @property
    def estimate(self) -> Usage:
        seconds = time.monotonic() - self._writing_since if self._writing_since else 0
        output = min(max(self._characters // CHARACTERS_A_TOKEN, int(seconds * TOKENS_A_SECOND)), self._max_tokens)
        # Some gateways count the input only at the end, too.
        counted = replace(self.reported, output_tokens=0) != Usage()
        usage = self.reported if counted else Usage(self._input_tokens)
        output, searches = max(output, self.reported.output_tokens), max(self.searches, self.reported.web_searches)
        return replace(usage, output_tokens=output, web_searches=searches)
