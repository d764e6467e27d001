"""Making the end of a CI job's log readable."""

import re

from router.text import redact
from router.text.colours import TERMINAL_CODE

TIME = r"\d{4}-\d\d-\d\dT[\d:.]+Z "
# After the time, GitLab's runner names the stream. A plus sign there means that the previous line goes on.
CONTINUATION = re.compile(rf"\n{TIME}[0-9a-f]{{2}}[OE]\+")
LINE_PREFIX = rf"^\ufeff?{TIME}(?:[0-9a-f]{{2}}[OE][ +])?"
SECTION_MARK = r"section_(?:start|end):\d+:\S+\r"
NOISE = re.compile(rf"{LINE_PREFIX}|{TERMINAL_CODE.pattern}|{SECTION_MARK}|\r(?=\n)", re.MULTILINE)
ACTIONS_ERROR, ACTIONS_CLEANUP = "\n##[error]", "\nPost job cleanup.\n"


def readable(log: bytes) -> str:
    """Without colours, folding marks and the time on each line."""
    text = NOISE.sub("", CONTINUATION.sub("", log.decode(errors="replace")))
    return redact(_without_cleanup(text)).strip()


def _without_cleanup(text: str) -> str:
    """GitHub Actions logs its clean-up after the failure, which can push the failure out of the part that is shown."""
    error = text.rfind(ACTIONS_ERROR)
    cleanup = text.find(ACTIONS_CLEANUP, error) if error >= 0 else -1
    return text[:cleanup] if cleanup >= 0 else text
