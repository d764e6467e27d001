"""Models other than Claude, on servers that speak the Messages API."""

import io

import pytest
from PIL import Image

from agents.model.fitting import cut_prompt
from agents.model.prices import Usage
from bot.config import loading
from bot.setup import models
from tests.standins.model import Call, Error
from tests.standins.providers import LocalStandIn
from tests.support.crew import ANN


def picture(kind):
    Image.new("RGB", (8, 8)).save(data := io.BytesIO(), kind)
    return data.getvalue()


@pytest.fixture
async def local(serve):
    return await serve(LocalStandIn())


@pytest.mark.parametrize(("pictures", "refusals"), [(None, 0), (True, 1)], ids=["by default", "once refused"])
async def test_pictures_and_pdfs_give_way_to_a_note_and_the_conversation_goes_on(crew, chat, local, pictures, refusals):
    await crew.start(model=local.settings() | {"pictures": pictures})
    chat.dm(ANN, "TOK1", files={"a.png": picture("PNG"), "b.pdf": picture("PDF")})
    await chat.wait_for("DONE1")
    chat.dm(ANN, "TOK2")
    await chat.wait_for("DONE2")
    assert all(f"{what} was left out" in local.requests[-1].text for what in ("A picture", "A PDF"))
    assert len(local.headers) == 2 + refusals and not chat.showing("is kept")
    assert all(headers["Connection"] == "close" for headers in local.headers)


@pytest.mark.parametrize("context_tokens", [32_000, None], ids=["set", "learned"])
async def test_a_small_context_limits_the_output_and_is_summarised_in_time(crew, chat, local, context_tokens):
    local.context, local.usage = 32_000, {"output_tokens": 4000}
    more = Call("write_file", path="a", content="x" * 15_000)
    local.on("job", lambda request: "Done." if "A summary." in request.text else more)
    await crew.start(model=local.settings() | {"context_tokens": context_tokens})
    chat.command(ANN, "/task job")
    assert (await crew.task(1, "completed")).attempts == 0
    assert {request.body["max_tokens"] for request in local.requests} == {8000}
    assert "maxLength" not in str(local.requests[0].body["tools"])
    assert len(local.headers) - local.calls == (0 if context_tokens else 1)


async def test_an_answer_to_a_prompt_that_the_server_cut_is_not_passed_on(crew, chat, local):
    local.usage = {"input_tokens": 4096}
    await crew.start(model=local.settings())
    chat.dm(ANN, "TOK1", files={"log.txt": b"a b " * 4500})
    said = await chat.wait_for("the server cut a prompt")
    assert "to 4,096" in said.text and "OLLAMA_CONTEXT_LENGTH" in said.text and not chat.showing("DONE1")
    assert await crew.db.column("SELECT input_tokens FROM ledger") == [4096]


@pytest.mark.parametrize(("words", "read", "cut"), [(1700, 2048, True), (1700, 2277, False), (5000, 3000, True)])
def test_a_cut_shows_in_the_count_of_tokens(words, read, cut):
    assert bool(cut_prompt({"messages": [{"content": "word " * words}]}, Usage(read))) == cut


async def failures(local, **changes):
    config = loading.parse({"model": local.settings() | {"context_tokens": 32_000} | changes}, None, {})
    return [f"{each.subject}: {each.detail}" for each in await models.check(config) if each.state == "failed"]


async def test_the_doctor_fails_a_server_that_refuses_tools_or_drops_them(local):
    assert await failures(local) == []
    local.usage = {"input_tokens": 33}
    (line,) = await failures(local)
    assert "Tools of qwen: The server drops them" in line
    local.everything = lambda request: Error(400, "qwen does not support tools") if request.tools else "OK"
    (line,) = await failures(local)
    assert line.startswith("Tools of qwen") and "does not support tools" in line


async def test_the_doctor_fails_a_context_that_the_leads_first_request_cannot_fit(crew, chat, local):
    (line,) = await failures(local, context_tokens=4096)
    assert line.startswith("Context of qwen: It is 4,096 tokens")
    assert await failures(local, context_tokens=8192) == []
    await crew.start(model=local.settings())
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    assert local.requests[-1].size / 4 == pytest.approx(models.LEAD_TOKENS, rel=0.2)
