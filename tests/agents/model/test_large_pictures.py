import asyncio
import io
from pathlib import Path

import pytest
from PIL import Image

from agents.runtime.attachments import present_files
from router.inbox import files
from router.messages import File
from tests.support.marks import need


async def saved(db, width, height):
    Image.new("RGBA", (width, height), "white").save(data := io.BytesIO(), "PNG", compress_level=1)
    async with db.transaction() as tx:
        return await files.save(tx, File("page.png", "image/png", data.getvalue()))


def peak_mb():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


async def test_large_pictures_take_little_of_the_services_memory(db):
    need(Path("/proc/self/clear_refs").exists(), "Linux")
    file_id = await saved(db, 1440, 32000)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak_mb()
    shown = await asyncio.gather(*(present_files(db, [file_id], None) for _ in range(3)))
    assert [blocks[1]["type"] for blocks in shown] == ["image"] * 3
    assert peak_mb() - before < 100


@pytest.mark.parametrize(("height", "told"), [(2500, False), (12000, True)])
async def test_the_model_is_told_when_shrinking_may_have_made_a_picture_unreadable(db, height, told):
    blocks = await present_files(db, [await saved(db, 100, height)], None)
    assert ("unreadable" in blocks[-1].get("text", "")) == told
