"""Files in and out."""

import base64
import io
import random
import re

import pytest
from PIL import Image

from tests.standins.base import until
from tests.standins.model import Call, blocks_of
from tests.support.crew import ANN
from tests.support.jobs import in_thread_of, sent_file
from tests.support.marks import on_both_stores, on_every_platform


def picture(side, kind):
    noise = Image.frombytes("RGB", (side, side), random.Random(1).randbytes(side * side * 3))
    noise.save(data := io.BytesIO(), kind, compress_level=0)
    return data.getvalue()


def media(request):
    return [block for message in request.messages for block in blocks_of(message) if "source" in block]


@on_every_platform
async def test_an_attachment_is_kept_put_under_a_safe_name_and_a_file_comes_back(crew, chat, model, bubblewrap):
    def count(request):
        (path,) = re.findall(r"It is at (/workspace/inputs/\d+/[\w.]+\.csv)\.", request.inputs[0])
        return Call("bash", command=f"sort {path} > sorted.csv; touch empty")

    model.on("sort it", count, Call("attach_file", path="empty"), Call("attach_file", path="sorted.csv"), "Sorted.")
    await crew.start(node={"worker": False})
    said = chat.mention(ANN, "!task sort it", files={"../-rf $(id).csv": b"b\na\n"})
    await until(lambda: crew.db.all("SELECT 1 FROM files WHERE state = 'ready'"))
    await crew.restart(node={"worker": True})
    assert await sent_file(chat, "sorted.csv") == b"a\nb\n"
    (carrier,) = [shown for shown in chat.shown if shown.files]
    assert (carrier.chat, carrier.thread) == (said.chat, (await chat.wait_for("Sorted.")).thread)
    assert "is empty" in model.requests[2].result


@on_every_platform
async def test_a_7_mb_image_is_shrunk_and_the_next_message_gets_a_normal_answer(crew, chat, model):
    large = picture(1570, "PNG")
    assert len(large) > 7 << 20
    await crew.start()
    chat.dm(ANN, "what is this? TOK1", files={"screen.png": large})
    chat.dm(ANN, "hello TOK2")
    await chat.wait_for("DONE1"), await chat.wait_for("DONE2")
    (image,) = media(model.requests[-1])
    assert Image.open(io.BytesIO(base64.b64decode(image["source"]["data"]))).width > 500


@on_every_platform
async def test_the_lead_hands_a_pdf_to_a_task_and_a_reply_brings_a_damaged_image(crew, chat, model):
    model.on("read this", Call("post_task", text="summarise TOK1"), "Posted.", agent="lead")
    await crew.start()
    chat.mention(ANN, "read this", files={"report.pdf": picture(20, "PDF")})
    answer = await chat.wait_for("DONE1")
    assert [block["type"] for block in media(model.asked("summarise", "teammate")[0])] == ["document"]
    chat.reply(
        ANN, "and this TOK2", await crew.recorded(answer), mention=True, files={"shot.png": picture(50, "PNG")[:200]}
    )
    await chat.wait_for("DONE2")
    assert "is not shown: it is corrupt" in model.requests[-1].text


@on_every_platform
async def test_an_attachment_over_the_limit_is_declined_with_a_note(crew, chat, model):
    await crew.start()
    chat.dm(ANN, "look TOK1", files={"core.dump": bytes(26 << 20)})
    await chat.wait_for("DONE1")
    assert "core.dump could not be fetched: it is over 25 MB" in model.requests[0].text


@on_every_platform
async def test_an_answer_over_20_000_characters_becomes_its_opening_and_a_file(crew, chat, model):
    long = "\n".join(f"Finding {number} is fine." for number in range(1200))
    model.on("list them", long)
    await crew.start()
    chat.command(ANN, "/task list them")
    assert await sent_file(chat, "answer.md") == long.encode()
    assert in_thread_of(await chat.wait_for("Finding 0 is"), chat.shown[0])
    assert not chat.showing("Finding 1199")


@pytest.mark.parametrize("platform", ["discord"])
async def test_a_file_too_large_for_the_chat_is_named_and_the_rest_arrive(crew, chat, model, bubblewrap):
    make = Call("bash", command="head -c 24M /dev/zero > big.bin; echo ok > small.txt")
    model.on("dump it", make, [Call("attach_file", path=name) for name in ("big.bin", "small.txt")], "Dumped.")
    await crew.start()
    chat.command(ANN, "/task dump it")
    await chat.wait_for("big.bin could not be attached")
    assert await sent_file(chat, "small.txt") == b"ok\n"


@on_both_stores
async def test_the_lead_can_hand_on_an_earlier_file_only_within_its_space(crew, chat, model):
    post = Call("post_task", text="summarise TOK2", files=[1])
    model.on("use that file", post, lambda request: f"Heard: {request.result}", agent="lead")
    await crew.start()
    chat.dm(ANN, "keep this TOK1", files={"pay.txt": b"private"})
    await chat.wait_for("DONE1")
    chat.mention(ANN, "use that file")
    await chat.wait_for("Heard: There is no file 1 here.")
    chat.dm(ANN, "use that file")
    await chat.wait_for("DONE2")
    assert "/workspace/inputs/1/pay.txt" in model.asked("summarise", "teammate")[0].text
