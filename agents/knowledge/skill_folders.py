"""The skills in the folders that `[team] skills` names. The functions here block: call them in a thread."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from agents.knowledge.skill_format import FILE_NAME, MAX_FILE_BYTES, MAX_FILES, Found, SkillFile, check_size, read_all
from router.failures import Refused, log

REFRESH_SECONDS = 10.0
MAX_SKILLS = 500


class SkillFolders:
    """Keeps the skills in memory, so that telling an agent of them takes no I/O."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders, self.found = folders, Found()
        self._take(scan(folders))

    async def refresh(self) -> None:
        folders = self.folders
        found = await asyncio.to_thread(scan, folders) if folders else Found()
        if folders == self.folders:  # Or else a reload has changed them meanwhile.
            self._take(found)

    def _take(self, found: Found) -> None:
        for problem in set(found.problems) - set(self.found.problems):
            log.warning("a skill was skipped", why=problem)
        self.found = found


def scan(folders: Sequence[Path]) -> Found:
    files: dict[str, bytes | str] = {}
    for folder in folders:
        found = dict(_skill_files(folder, depth=2))
        files |= found or {str(folder): f"it holds no folder with a {FILE_NAME}. Correct `skills` under [team]"}
    for path in list(files)[MAX_SKILLS:]:
        files[path] = f"only {MAX_SKILLS} skills are read from folders"
    return read_all(files)


def _skill_files(folder: Path, depth: int) -> Iterator[tuple[str, bytes | str]]:
    """Collections often group their skills by subject, one level further down."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        if path := next((entry for entry in entries if entry.name.lower() == FILE_NAME.lower()), None):
            if not path.is_file():
                yield str(path), "it is not a regular file"
                return
            with path.open("rb") as file:
                yield str(path), file.read(MAX_FILE_BYTES + 1)
        elif depth:
            for entry in filter(Path.is_dir, entries):
                yield from _skill_files(entry, depth - 1)
    except OSError as error:
        yield str(error.filename or folder), error.strerror or "it cannot be read"


def files_of(name: str, folder: Path) -> list[SkillFile]:
    """Hidden files are left out, and so are links to them or out of the folder: any could hold a secret."""
    root, paths = folder.resolve(), list[Path]()
    try:
        for parent, children, names in os.walk(root):
            children[:] = sorted(child for child in children if not child.startswith(".") and child != "__pycache__")
            paths += [Path(parent, each) for each in sorted(names) if not each.startswith(".")]
            if len(paths) > MAX_FILES:
                break
        paths = [path for path in paths if path.is_file() and _is_within(path.resolve(), root)]
        check_size(name, [path.stat().st_size for path in paths])
        return [SkillFile(str(path.relative_to(root)), path.read_bytes(), os.access(path, os.X_OK)) for path in paths]
    except OSError as error:
        raise Refused(f"A file of the skill {name} cannot be read: {error.strerror}. Tell the operator.") from None


def _is_within(target: Path, root: Path) -> bool:
    """Kubernetes mounts each file as a link into a folder whose name starts with two dots, so that is not hidden."""
    return target.is_relative_to(root) and not any(
        part.startswith(".") and not part.startswith("..") for part in target.relative_to(root).parts
    )
