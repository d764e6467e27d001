"""The codes with which a program colours its output or moves a terminal's cursor."""

import re

from router.text.large import blocks

# Colours and movements; titles and links; character sets, as `tput sgr0` prints; saving the cursor.
TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0AB]|[78=>])")


def without_colours(text: str) -> str:
    return "\n".join([TERMINAL_CODE.sub("", block) for block in blocks(text)]) if "\x1b" in text else text
