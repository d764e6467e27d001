"""Saving the files that are sent to the terminal."""

import re
from pathlib import Path

from router.messages import File

_UNSAFE = re.compile(r"[^\w.-]+")
_MAX_NAME = 60  # A file name holds at most 255 bytes, and a character can take four.


def make_private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def save(folder: Path, key: str, file: File) -> Path:
    """Each part has a folder of its own, so a second try replaces the first and no other file."""
    name = _UNSAFE.sub("_", file.name)[-_MAX_NAME:].lstrip("._-") or "file"
    path = make_private_folder(make_private_folder(folder) / key) / name
    path.write_bytes(file.data)
    return path
