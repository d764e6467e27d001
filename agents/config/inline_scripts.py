"""Finding the words of a command that a program will run as code."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

INTERPRETER = re.compile(r"(?:ba|da|z|k|fi|a)?sh|python[\d.]*|perl|ruby|node")
SCRIPT_FLAG = re.compile(r"-[A-Za-z]*[ceEp][A-Za-z]*|--(?:eval|print|command)")
TAKES_A_VALUE = re.compile(r"[-+][a-z]*[oO]|-[WX]")


def inline(argv: Sequence[str]) -> Iterator[str]:
    """Yield the script of each `sh -c`, `python -c` or similar, and the interpreter's options."""
    for position, word in enumerate(argv):
        if INTERPRETER.fullmatch(PurePath(word).name):
            options: list[str] = []
            for later in argv[position + 1 :]:
                is_value = options and TAKES_A_VALUE.fullmatch(options[-1])
                if not (later.startswith(("-", "+")) or is_value):
                    if any(map(SCRIPT_FLAG.fullmatch, options)):
                        yield later
                    break
                options.append(later)
            yield from options


def for_a_remote_shell(argv: Sequence[str]) -> Sequence[str]:
    return next((argv[position:] for position, word in enumerate(argv) if PurePath(word).name == "ssh"), ())
