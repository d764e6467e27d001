"""Images and PDFs as the model takes them. A bad block would fail every later call, so each is checked first."""

import asyncio
import base64
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from agents.model import media_decoder
from agents.model.transcript import text_block
from agents.sandbox.process import KILLED_FIRST, PYTHON_VARIABLES
from router.messages import File
from router.store import Json
from router.text.large import off_the_loop
from router.text.redaction import holds_secret

# How PNG, JPEG, GIF, WebP, BMP, TIFF and AVIF files begin. No other file waits for the decoder.
IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP|BM|II[*+]\0|MM\0[*+]|....ftyp", re.DOTALL)
READABLE_SCALE = 0.4
"""Below this, the text of a screenshot is about 6 pixels high."""

_one_at_a_time = ThreadPoolExecutor(1, "media")


async def blocks_for(file: File) -> list[Json]:
    """Content blocks for an image or PDF, a note if it cannot be shown, or nothing for any other file.

    A `document` block has the extra key `pages`, which must be taken out before the block goes to the API.
    """
    found: Json = {}
    is_pdf = file.data[:1024].lstrip().startswith(b"%PDF-")
    if is_pdf and await off_the_loop(holds_secret, file.data):
        found = {"problem": "it holds one of this service's secrets"}
    elif is_pdf or IMAGE_START.match(file.data):
        kind = "pdf" if is_pdf else "image"
        found = await asyncio.get_running_loop().run_in_executor(_one_at_a_time, _examine, kind, file.data)
    if "pages" in found:
        return [_block("document", "application/pdf", base64.b64encode(file.data).decode()) | found]
    if "data" in found:
        return [_block("image", found["media_type"], found["data"]), *_shrinking_note(found["scale"], *found["size"])]
    if not found and (not file.media_type.startswith(("image/", "application/pdf")) or "svg" in file.media_type):
        return []
    problem = found.get("problem", "it is corrupt, or in a format that cannot be read")
    return [text_block(f"[The attachment {file.name[:200]!r} is not shown: {problem}.]")]


def _examine(kind: str, data: bytes) -> Json:
    try:
        child = subprocess.run(
            # -P keeps the modules beside the program from hiding Python's own.
            [*KILLED_FIRST, sys.executable, "-P", media_decoder.__file__, kind],
            input=data,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in PYTHON_VARIABLES if name in os.environ},
            timeout=media_decoder.MAX_SECONDS,
            start_new_session=True,  # Out of reach of Ctrl-C, which lets running work finish.
            check=True,
        )
        found: Json = json.loads(child.stdout)
    except subprocess.TimeoutExpired:
        return {"problem": "it takes too long to read"}
    except (subprocess.CalledProcessError, OSError, ValueError):
        return {"problem": "the program that reads it died, perhaps for lack of memory"}
    return found


def _block(kind: str, media_type: str, encoded: str) -> Json:
    return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": encoded}}


def _shrinking_note(scale: float, width: int, height: int) -> list[Json]:
    note = (
        f"[This picture of {width} x {height} pixels was shrunk {1 / scale:.1f} times, so its text and details may be "
        "unreadable. Do not guess at them: crop it into parts, or ask for parts.]"
    )
    return [text_block(note)] if scale < READABLE_SCALE else []
