"""Working in the task's folder."""

import asyncio
import mimetypes
import posixpath
from functools import partial

from pydantic import Field

from agents.board import NewRequest, task_files
from agents.model.media import blocks_for
from agents.sandbox.folder import WORKSPACE, safe_name
from agents.tools.approvals import host_command_request
from agents.tools.tool import Arguments, Caller, Result, tool
from router.failures import Refused
from router.inbox import files
from router.messages import File
from router.store import Tx

MAX_ATTACHED = 10
MEDIA_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")


class Bash(Arguments):
    command: str


async def _outside_a_sandbox(caller: Caller, args: Bash) -> NewRequest | None:
    if problem := await caller.services.sandbox.problem():
        if not caller.services.settings.sandbox.allow_unsandboxed:
            raise Refused(f"bash is off: {problem}")
        return host_command_request(caller, args.command)
    return None


@tool("look", approval=_outside_a_sandbox)
async def bash(caller: Caller, args: Bash) -> Result:
    """Run a command in a sandbox where only /workspace is writable. No state carries over but files."""
    outcome = await caller.workplace.run(args.command, read_only=not caller.principal.may("change_things"))
    return Result(outcome.describe(), is_error=not outcome.ok)


class Path(Arguments):
    path: str


class Read(Path):
    offset: int = Field(1, ge=1, description="First line")
    limit: int = Field(2000, ge=1)


@tool("look", harmless=True)
async def read_file(caller: Caller, args: Read) -> str | Result:
    """Read a text file, an image or a PDF."""
    if args.path.lower().endswith(MEDIA_SUFFIXES):
        return Result(args.path, blocks=await blocks_for(await _load_file(caller, args.path)))
    path = caller.workplace.path(args.path)
    return await asyncio.to_thread(caller.workplace.folder.read_text, path, args.offset, args.limit)


class Write(Path):
    content: str


@tool("change_things")
async def write_file(caller: Caller, args: Write) -> str:
    """Create or replace a file."""
    path = caller.workplace.path(args.path)
    await asyncio.to_thread(caller.workplace.folder.write_bytes, path, args.content.encode())
    return f"Wrote {args.path}."


class Edit(Path):
    old_text: str
    new_text: str


@tool("change_things")
async def edit_file(caller: Caller, args: Edit) -> str:
    """Replace text that occurs exactly once in a file."""
    path = caller.workplace.path(args.path)
    await asyncio.to_thread(caller.workplace.folder.edit, path, args.old_text, args.new_text)
    return f"Edited {args.path}."


@tool("look", harmless=True)
async def attach_file(caller: Caller, args: Path) -> Result:
    """Send a file with your answer, and hand it to the tasks that depend on yours."""
    task = caller.own_task
    path = posixpath.normpath(posixpath.join(WORKSPACE, caller.workplace.path(args.path)))
    attached = [row["path"] for row in await task_files.of(caller.services.db, [task.id], "output")]
    if path not in attached and len(attached) >= MAX_ATTACHED:
        raise Refused(f"An answer can carry {MAX_ATTACHED} files. Put them in one archive.")
    file = await _load_file(caller, args.path)
    if not file.data:
        raise Refused(f"{args.path} is empty, and chats refuse empty files.")
    answer = "It will go with your answer" + (", in place of the earlier copy." if path in attached else ".")
    return Result(answer, then=partial(keep_output, task.id, file, path=path))


async def keep_output(task_id: int, file: File, tx: Tx, path: str = "") -> None:
    await task_files.put_output(tx, task_id, await files.save(tx, file), path or file.name)


async def _load_file(caller: Caller, path: str) -> File:
    data = await asyncio.to_thread(caller.workplace.folder.read_bytes, caller.workplace.path(path), files.MAX_BYTES)
    name = safe_name(path)
    return File(name, mimetypes.guess_type(name)[0] or "application/octet-stream", data)
