"""A task's folder, as the file tools reach it from outside the sandbox. Its methods block: call them in a thread."""

import errno
import os
import re
import secrets
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from agents.sandbox.process import MB
from router.failures import Refused
from router.text.decoding import decode

WORKSPACE = "/workspace"
MAX_TEXT_BYTES = 256 * MB
MAX_EDIT_BYTES = 16 * MB
MAX_LINE_CHARS = 4000
MAX_PAGE_BYTES = 100_000
MAX_LINKS = 40
MAX_DEPTH = 100
MAX_NAME_BYTES = 120
DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def safe_name(name: str) -> str:
    """A file name that is harmless in a path or a shell: not hidden, not an option, and with its extension kept."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFKC", name[-1000:]))[-1]
    plain = "".join(c if c in ".-" or unicodedata.category(c)[0] in "LMN" else "_" for c in last)
    stem, extension = os.path.splitext(re.sub("_+", "_", plain))
    extension = extension[:16].rstrip(".")
    stem = stem.strip("._-").encode()[: MAX_NAME_BYTES - len(extension.encode())].decode(errors="ignore")
    return (stem or "file") + extension


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def exists(self) -> bool:
        return self.path.is_dir()

    def ensure(self) -> Path:
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.path.mkdir(0o700, exist_ok=True)
            self.path.chmod(0o700)  # A command may have changed it.
        except OSError as error:
            raise Refused(f"The task's folder cannot be made: {error}. The operator must check `workspace`.") from None
        return self.path

    def read_bytes(self, name: str, max_bytes: int) -> bytes:
        with self.reading(name, max_bytes) as file:
            return file.read(os.fstat(file.fileno()).st_size)[:max_bytes]

    def write_bytes(self, name: str, data: bytes) -> None:
        with self.writing(name) as file:
            file.write(data)

    def read_text(self, name: str, offset: int = 1, limit: int = 2000) -> str:
        """Up to `limit` lines from line `offset` on, then a note if there are more."""
        if offset < 1 or limit < 1:
            raise Refused("`offset` and `limit` count lines, from 1.")
        page: list[bytes] = []
        more, size, number = "", 0, 0
        with self.reading(name, MAX_TEXT_BYTES) as file:
            for number, line in enumerate(_lines(file), 1):
                if number < offset:
                    continue
                if len(page) == limit or size >= MAX_PAGE_BYTES:
                    more = f"[More follows. Read on with offset={number}.]"
                    break
                page.append(line)
                size += len(line)
        if offset > max(number, 1):
            raise Refused(f"{name} has only {number} lines.")
        text, warning, readable = decode(b"".join(page), name)
        if not readable:
            raise Refused(warning)
        return f"[{warning}]\n{text}{more}" if warning else text + more

    def edit(self, name: str, old: str, new: str) -> None:
        """Replace the one place where `old` occurs. Line ends match in either style, and the file's are kept."""
        if not old:
            raise Refused("The text to replace is empty. To make a file, write it.")
        data = self.read_bytes(name, MAX_EDIT_BYTES)
        _, warning, readable = decode(data, name)
        # ASCII is the same in nearly every encoding that is readable at all.
        if not readable or (warning and not (old + new).isascii()):
            raise Refused(f"Not edited, because that would mix two encodings. {warning}")
        wanted, replacement = (text.encode(errors="replace").replace(b"\r\n", b"\n") for text in (old, new))
        plain = data.replace(b"\r\n", b"\n")
        start = plain.find(wanted)
        if start < 0:
            raise Refused(f"That text is not in {name}. Read the file, and copy the text exactly.")
        if plain.find(wanted, start + 1) >= 0:
            raise Refused(f"That text is in {name} more than once. Include more of the lines around it.")
        start, end = (_original_position(data, at) for at in (start, start + len(wanted)))
        line_end = data.find(b"\n", start)
        if data.endswith(b"\r\n", 0, (line_end if line_end >= 0 else data.rfind(b"\n")) + 1):
            replacement = replacement.replace(b"\n", b"\r\n")
        self.write_bytes(name, data[:start] + replacement + data[end:])

    @contextmanager
    def reading(self, name: str, max_bytes: int) -> Iterator[IO[bytes]]:
        with self._locate(name, create=False) as (parent, last), ExitStack() as stack:
            # Without O_NONBLOCK, opening a FIFO waits for a writer.
            fd = os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
            stack.callback(os.close, fd)
            status = os.fstat(fd)
            if stat.S_ISDIR(status.st_mode):
                raise Refused(f"{name} is a folder. It holds: {', '.join(sorted(os.listdir(fd))[:100]) or 'nothing'}")
            if not stat.S_ISREG(status.st_mode):
                raise Refused(f"{name} is not a regular file.")
            if status.st_size > max_bytes:
                raise Refused(f"{name} has {status.st_size:,} bytes, over the limit of {max_bytes:,}.")
            # A thread that lets go of the GIL for each small read takes it back before the event loop can have it.
            yield stack.enter_context(open(fd, "rb", buffering=MB, closefd=False))

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """The new content replaces the old in one step, and only if all of it was written."""
        self.ensure()
        with self._locate(name, create=True) as (parent, last):
            draft = f".draft-{secrets.token_hex(8)}"
            try:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=parent), "wb") as file:
                    with suppress(FileNotFoundError):
                        mode = os.lstat(last, dir_fd=parent).st_mode
                        if not stat.S_ISREG(mode):
                            raise Refused(f"{name} is not a regular file. Choose another name.")
                        os.fchmod(file.fileno(), mode & 0o777)
                    yield file
                os.rename(draft, last, src_dir_fd=parent, dst_dir_fd=parent)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=parent)

    @contextmanager
    def _locate(self, name: str, create: bool) -> Iterator[tuple[int, str]]:
        """The open folder that holds `name`, and its last part.

        Links and `..` are resolved here and never by the kernel, so a command cannot escape by swapping one in.
        """
        open_folders: list[int] = []
        try:
            open_folders.append(os.open(self.path, os.O_RDONLY | os.O_DIRECTORY))
            parts, links, last = _parts(name, name), 0, "."
            while parts:
                part = parts.pop(0)
                if part == "..":
                    if len(open_folders) == 1:
                        raise _outside(name)
                    os.close(open_folders.pop())
                elif target := _link_target(part, open_folders[-1]):
                    if (links := links + 1) > MAX_LINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                    to_root = [".."] * (len(open_folders) - 1) if target.startswith("/") else []
                    parts = [*to_root, *_parts(target, name), *parts]
                elif not parts:
                    last = part
                elif len(open_folders) > MAX_DEPTH:
                    raise Refused(f"That path is more than {MAX_DEPTH} folders deep.")
                else:
                    if create:
                        with suppress(FileExistsError):
                            os.mkdir(part, dir_fd=open_folders[-1])
                    open_folders.append(os.open(part, DIRECTORY, dir_fd=open_folders[-1]))
            yield open_folders[-1], last
        except OSError as error:
            raise Refused(f"{name[:200]}: {error.strerror}.") from None
        finally:
            for fd in open_folders:
                os.close(fd)


def _outside(name: str) -> Refused:
    return Refused(f"{name} leads out of the task's folder. Use a path inside {WORKSPACE}.")


def _parts(path: str, name: str) -> list[str]:
    if len(path) > 4096 or re.search("[\0\ud800-\udfff]", path):
        raise Refused("That is not a valid path.")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/") and (not parts or f"/{parts.pop(0)}" != WORKSPACE):
        raise _outside(name)
    return parts


def _link_target(name: str, parent: int) -> str:
    try:
        return os.readlink(name, dir_fd=parent)
    except OSError:
        return ""


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the lines, truncating long ones without reading them into memory whole."""
    while raw := file.readline(4 * MAX_LINE_CHARS + 4):
        line = raw.decode(errors="surrogateescape")  # Decode losslessly, so as to cut between characters.
        if len(line) > MAX_LINE_CHARS:
            while raw and not raw.endswith(b"\n"):
                raw = file.readline(MB)
            line = f"{line[:MAX_LINE_CHARS]}[The rest of this line is cut.]\n"
        yield line.encode(errors="surrogateescape")


def _original_position(data: bytes, position: int) -> int:
    """Map a position in `data` with CRLF replaced by LF back to `data`."""
    at, left = 0, position
    while left:  # Each CRLF that is passed took two steps for one character.
        at, left = at + left, data.count(b"\r\n", at, at + left)
        at += data.startswith(b"\r\n", at - 1)
    return at
