"""Attachments, in both directions. A function's docstring is its row's name."""

import io
import random

from PIL import Image
from pypdf import PdfWriter

from agents.model.media_decoder import MAX_PDF_BYTES, MAX_PDF_PAGES, MAX_PIXELS
from benchmarks.worst.scene import MB, Scene
from router.inbox.files import MAX_ATTACHMENTS, MAX_BYTES
from tests.standins.model import Call, Request, blocks_of

LARGEST_SENT = {"slack": MAX_BYTES, "telegram": MAX_BYTES, "discord": 10 * MB, "whatsapp": MAX_BYTES}
LARGEST_RECEIVED = LARGEST_SENT | {"telegram": 20_000_000}
CONTENTS = ("2027-01-02 ERROR the café is closed\n".encode(), b"e\n", b"e", b"caf\xe9 ")
"""A log, the most lines, the longest line, and text that is not UTF-8."""


def filled(piece: bytes, size: int) -> bytes:
    return piece * (size // len(piece) or 1)


def _expect(request: Request, kind: str) -> None:
    if not any(block["type"] == kind for message in request.messages for block in blocks_of(message)):
        raise RuntimeError(f"the model was shown no {kind}: {request.inputs[-1][-500:]}")


async def received(scene: Scene) -> None:
    """The largest log that each platform delivers"""
    for chat in scene.chats:
        await scene.lead(files={"app.log": filled(CONTENTS[0], scene.size(LARGEST_RECEIVED[chat.name]))}, chat=chat)


async def searched(scene: Scene) -> None:
    """The lead reads and searches 25 MB of a log, of short lines, of one line, and of another encoding"""
    for piece in CONTENTS:
        number = await scene.db.value("SELECT coalesce(max(id), 0) + 1 FROM files")
        calls = [
            Call("read_attachment", file=number, **how) for how in ({"offset": -9}, {"containing": "E", "context": 2})
        ]
        await scene.lead(*calls, files={"app.log": filled(piece, scene.size(MAX_BYTES))})


async def sent(scene: Scene) -> None:
    """The largest file that each platform takes, attached to an answer, and downloaded from the dashboard"""
    for chat in scene.chats:
        make = Call("bash", command=f"yes 'the café' | head -c {scene.size(LARGEST_SENT[chat.name] - 1000)} > a.log")
        task = await scene.teammate(make, Call("attach_file", path="a.log"), chat=chat)
    await scene.page(f"/tasks/{task.id}/files/{await scene.db.value('SELECT max(id) FROM files')}")


def _pdf(size: int) -> bytes:
    writer = PdfWriter()
    for _ in range(MAX_PDF_PAGES // 2):
        writer.add_blank_page(600, 800)
    writer.add_attachment("noise", random.randbytes(size))
    writer.write(data := io.BytesIO())
    return data.getvalue()


async def pdf(scene: Scene) -> None:
    """PDFs of 9 and 6 MB, which bring each request close to its limit of 20 MB"""
    first, scene.site.body = (_pdf(scene.size(MAX_PDF_BYTES * tenths // 10)) for tenths in (9, 6))
    calls = [Call("fetch_url", url=f"{scene.site.url}/page"), Call("list_tasks"), Call("list_tasks")]
    scene.model.usage = {"input_tokens": 10_000}  # The stand-in would count a tool's PDF as text.
    _expect(await scene.lead(*calls, files={"a.pdf": first}), "document")
    scene.model.usage = {}


async def pictures(scene: Scene) -> None:
    """A picture of 50 million pixels, and 19 of 1 MB"""

    def noise(pixels: int, quality: int) -> bytes:
        side = int(scene.size(pixels) ** 0.5)
        Image.frombytes("L", (side, side), random.randbytes(side**2)).save(
            data := io.BytesIO(), "JPEG", quality=quality
        )
        return data.getvalue()

    small = dict.fromkeys((f"{number}.jpg" for number in range(scene.size(MAX_ATTACHMENTS) - 1)), noise(1_500_000, 75))
    _expect(await scene.lead(Call("list_tasks"), files={"large.jpg": noise(MAX_PIXELS, 40), **small}), "image")


INPUTS = (received, searched, sent, pdf, pictures)
