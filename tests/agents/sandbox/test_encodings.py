import os

import pytest

from agents.runtime.attachments import present_files
from agents.sandbox.folder import Folder
from agents.sandbox.process import run_process
from router.failures import Refused
from router.inbox import files
from router.messages import File

other_encodings = pytest.mark.parametrize(
    ("data", "named"),
    [
        ("name;Müller, 5 €\n".encode("cp1252"), "Windows-1252"),
        ("name;山田太郎\n".encode("shift_jis"), "Shift-JIS"),
        ("name;Müller\n".encode("utf-16"), "UTF-16"),
        ("name;Miller\n".encode("utf-16-le"), "UTF-16"),
    ],
)


@pytest.fixture
def folder(task):
    return Folder(task)


async def printed(folder, max_output=1000):
    env = {"PATH": os.defpath}
    return await run_process(["cat", "a"], cwd=folder.path, env=env, timeout=60, max_output=max_output)


@other_encodings
def test_reading_a_file_in_another_encoding_tells_the_cause(folder, data, named):
    folder.write_bytes("a", data)
    try:
        told = folder.read_text("a")
    except Refused as refusal:
        told = str(refusal)
    assert named in told and "iconv" in told


@other_encodings
async def test_output_in_another_encoding_tells_the_cause(folder, data, named):
    folder.write_bytes("a", data)
    outcome = await printed(folder)
    assert outcome.ok and named in outcome.describe() and "iconv" not in outcome.output


@other_encodings
async def test_the_lead_is_told_of_an_attachment_in_another_encoding(db, data, named):
    async with db.transaction() as tx:
        file_id = await files.save(tx, File("a.csv", "text/csv", data))
    [block] = await present_files(db, [file_id], None)
    assert named in block["text"] and "\0" not in block["text"]


@other_encodings
def test_an_edit_puts_no_utf_8_into_a_file_in_another_encoding(folder, data, named):
    folder.write_bytes("a", data)
    with pytest.raises(Refused, match=named):
        folder.edit("a", ";", "é")
    assert folder.read_bytes("a", 100) == data


@pytest.mark.parametrize("stray", [b"\xff", b"\0"])
def test_a_log_with_a_stray_byte_stays_readable(folder, stray):
    folder.write_bytes("a", "démarré\n".encode() + stray + "\narrêté\n".encode())
    text = folder.read_text("a")
    assert "démarré\n" in text and text.endswith("arrêté\n")


async def test_utf_8_gets_no_warning_even_when_it_is_cut(folder):
    folder.write_bytes("a", ("\ufffd" + "山" * 9000).encode())
    assert folder.read_text("a") == "\ufffd" + "山" * 3999 + "[The rest of this line is cut.]\n"
    assert "UTF-8" not in (await printed(folder, max_output=1000)).describe()
