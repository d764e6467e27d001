"""The line numbers in a diff. Only a line that a pull request's diff shows can take a comment."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
NEW_PATH = re.compile(r'^\+\+\+ (?:b/(.*?)|"b/(.*)")\t?$', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    old_path: str
    patch: str

    @property
    def new_lines(self) -> list[int]:
        """The numbers of the new version's lines that the patch shows."""
        return [new for _, new, _ in _with_numbers(self.patch.split("\n")) if new]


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
        for _, new, old in _with_numbers(file.patch.split("\n"))
        if new and (file.path, new) in wanted
    }


def numbered(lines: Iterable[str]) -> Iterator[str]:
    """Each line that the new version has gets its number there, and a tab."""
    return (f"{new}\t{line}" if new else line for line, new, _ in _with_numbers(lines))


def lines_from(hunk: str, first: int, *, in_old: bool) -> int:
    """How many lines the hunk has from the line with this number on, which is the old version's or the new one's."""
    numbers = [old if in_old else new for _, new, old in _with_numbers(hunk.split("\n"))]
    return len(numbers) - numbers.index(first) if first in numbers else 1


def _with_numbers(lines: Iterable[str]) -> Iterator[tuple[str, int | None, int | None]]:
    """Each line, with its number in the new version and in the old, where it has them."""
    in_a_hunk, old, new = False, 0, 0
    for line in lines:
        if hunk := HUNK.match(line):
            in_a_hunk, old, new = True, int(hunk[1]), int(hunk[2])
        elif line.startswith("diff --git "):
            in_a_hunk = False
        in_new, in_old = in_a_hunk and line.startswith(("+", " ")), in_a_hunk and line.startswith(("-", " "))
        yield line, new if in_new else None, old if in_old else None
        new, old = new + in_new, old + in_old


def split_diff(diff: str) -> list[FileDiff]:
    """The files in the output of `git diff`, except those that were deleted."""
    found = ((NEW_PATH.search(part.partition("\n@@")[0]), part) for part in diff.split("\ndiff --git "))
    return [FileDiff(path := name[1] or _unquoted(name[2]), path, part) for name, part in found if name]


def _unquoted(path: str) -> str:
    """Git writes an unusual path as C would, with an octal escape for each byte."""
    return path.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
