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
    command: str = Field(description="A bash script of up to 128 kB. It has no input and no terminal.")


async def _outside_a_sandbox(caller: Caller, args: Bash) -> NewRequest | None:
    if problem := await caller.services.sandbox.problem():
        if not caller.services.settings.sandbox.allow_unsandboxed:
            raise Refused(f"bash is off: {problem}")
        return host_command_request(caller, args.command)
    return None


@tool("look", approval=_outside_a_sandbox)
async def bash(caller: Caller, args: Bash) -> Result:
    """Run a command in the sandbox, within the limits that your facts give. It starts in the checkout if there is one,
    or else in /workspace. Only files in /workspace carry over: not the directory, variables, /tmp or background
    processes. Output past 16,000 characters is cut in the middle, and kept whole in a file."""
    outcome = await caller.workplace.run(args.command, caller.principal)
    return Result(await asyncio.to_thread(outcome.describe), is_error=not outcome.ok)


class Path(Arguments):
    path: str = Field(description="Inside /workspace. A relative path starts where commands do.")


class Read(Path):
    offset: int = Field(1, ge=1, description="The first line to show, counted from 1.")
    limit: int = Field(2000, ge=1, description="How many lines to show. Past 16,000 characters the middle is left out.")


@tool("look", harmless=True)
async def read_file(caller: Caller, args: Read) -> str | Result:
    """Read a UTF-8 text file of up to 256 MB in pages, with lines cut at 4,000 characters. Or look at a PNG, JPEG,
    GIF or WebP of up to 25 MB, or a PDF of up to 10 MB and 100 pages. For a folder, it names the first 100 entries."""
    if args.path.lower().endswith(MEDIA_SUFFIXES):
        return Result(args.path, blocks=await blocks_for(await _load_file(caller, args.path)))
    path = caller.workplace.path(args.path)
    return await asyncio.to_thread(caller.workplace.folder.read_text, path, args.offset, args.limit)


class Write(Path):
    content: str = Field(description="The whole text of the file. For a binary file, use bash.")


@tool("change_things")
async def write_file(caller: Caller, args: Write) -> str:
    """Create or replace a text file, and any folders that it needs. To change a part of one, use edit_file."""
    path = caller.workplace.path(args.path)
    await asyncio.to_thread(caller.workplace.folder.write_bytes, path, args.content.encode())
    return f"Wrote {args.path}."


class Edit(Path):
    old_text: str = Field(description="Exactly as in the file, with enough lines around it to occur only once.")
    new_text: str = Field(description="What takes its place. Empty deletes it.")


@tool("change_things")
async def edit_file(caller: Caller, args: Edit) -> str:
    """Replace text that occurs exactly once in a text file of up to 16 MB. The file's line ends are kept."""
    path = caller.workplace.path(args.path)
    await asyncio.to_thread(caller.workplace.folder.edit, path, args.old_text, args.new_text)
    return f"Edited {args.path}."


@tool("look", harmless=True)
async def attach_file(caller: Caller, args: Path) -> Result:
    """Send a file, as it is now, with your answer, and hand it to the tasks that depend on yours. An answer carries up
    to 10 files of 25 MB each, or less if the chat allows less. Attaching a path again replaces the earlier copy."""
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
