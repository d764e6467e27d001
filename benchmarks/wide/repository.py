"""A git repository for a benchmark to read."""

import subprocess
from collections.abc import Mapping
from pathlib import Path


def commit(folder: Path, files: Mapping[str, bytes]) -> str:
    """Add a commit, to a new repository if there is none. Returns its address."""
    for name, data in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    git = ["git", "-C", str(folder), "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Change"]):
        subprocess.run([*git, *arguments], check=True)
    return str(folder)
