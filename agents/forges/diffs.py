"""Which lines of a pull request can take a comment: those that its diff shows."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
NEW_PATH = re.compile(r'^\+\+\+ (?:b/(.*?)|"b/(.*)")\t?$', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    old_path: str
    patch: str


@dataclass(frozen=True, slots=True)
class Position:
    old_path: str
    old_line: int | None
    """None for a line that was added."""


def positions(files: Collection[FileDiff], wanted: Collection[tuple[str, int]]) -> dict[tuple[str, int], Position]:
    """Each wanted path and line that is in the diff."""
    paths = {path for path, _ in wanted}
    return {
        (file.path, new): Position(file.old_path, old)
        for file in files
        if file.path in paths
        for new, old in _lines(file.patch)
        if (file.path, new) in wanted
    }


def _lines(patch: str) -> Iterator[tuple[int, int | None]]:
    old = new = 0
    for line in patch.split("\n"):
        if hunk := HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
        elif new and line.startswith(("+", " ", "-")):
            if line[0] != "-":
                yield new, old if line[0] == " " else None
            old, new = old + (line[0] != "+"), new + (line[0] != "-")


def split_diff(diff: str) -> list[FileDiff]:
    """The files in the output of `git diff`, except those that were deleted."""
    found = ((NEW_PATH.search(part.partition("\n@@")[0]), part) for part in diff.split("\ndiff --git "))
    return [FileDiff(path := name[1] or _unquoted(name[2]), path, part) for name, part in found if name]


def _unquoted(path: str) -> str:
    """Git writes an unusual path as C would, with an octal escape for each byte."""
    return path.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
