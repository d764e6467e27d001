"""The provider's web search."""

from types import SimpleNamespace

import pytest

from agents.board.notices import NOTHING_TO_REPORT
from agents.config.model import ModelSettings
from agents.model import fitting, web_search
from agents.model.client import Model
from agents.model.transcript import Entry, Prompt, Transcript, text_block
from agents.runtime.model_choice import ModelChoice
from agents.tools.tool import Caller
from bot.config import loading
from bot.setup import models
from router.access import Role
from router.messages.origin import nowhere
from router.store import dump
from tests.standins.model import Error
from tests.standins.providers import ProviderStandIn, Searches
from tests.support.crew import ANN


@pytest.mark.parametrize("provider", ["anthropic", "vertex", "foundry"])
async def test_an_answer_lists_its_sources_and_the_search_is_paid_for(crew, chat, serve, provider):
    server = await serve(ProviderStandIn(provider))
    server.on("what is new", Searches("2.0 drops Python 3.9."))
    await crew.start(
        model=server.settings() | {"web_search": True}, prices={"claude-sonnet-5-6": {"input": 0, "output": 0}}
    )
    chat.command(ANN, "/task what is new")
    answer, task = await chat.wait_for("drops Python"), await crew.task(1, "completed")
    source = r"- [Release \*notes\*](https://example.com/notes_%282.0%29)"
    assert (task.result, task.cost) == (f"Looking.\n\n2.0 drops Python 3.9.\n\nSources:\n{source}", pytest.approx(0.01))
    chat.reply(ANN, "and TOK2", answer, mention=True)
    assert "Sources" not in (await chat.wait_for("DONE2")).text
    assert "sealed" in server.requests[-1].text and "untrusted" in web_search.CAUTION in server.requests[-1].system


async def test_a_search_that_finds_nothing_to_report_adds_no_words(crew, chat, serve):
    server = await serve(ProviderStandIn())
    server.on("what is new", Searches(NOTHING_TO_REPORT))
    await crew.start(model=server.settings() | {"web_search": True})
    chat.command(ANN, "/task what is new")
    assert (await crew.task(1, "completed")).result == NOTHING_TO_REPORT


async def test_where_the_account_has_no_search_the_doctor_says_so_and_work_goes_on_without(crew, chat, serve):
    server = await serve(ProviderStandIn())
    off = Error(400, "Web search is not enabled for this organization.", "invalid_request_error")
    server.everything = lambda request: off if "web_search" in request.tools else "Fine."
    await crew.start(model=server.settings() | {"web_search": True})
    (failure,) = [finding for finding in await models.check(crew.config) if finding.state == "failed"]
    assert "is not enabled" in failure.detail
    chat.dm(ANN, "Hello")
    await chat.wait_for("Fine.")


async def test_a_fallback_without_search_gets_earlier_results_as_untrusted_text(crew, chat, serve):
    usual, spare = await serve(ProviderStandIn()), await serve(ProviderStandIn("bedrock"))
    usual.on("what is new", Searches("Much."))
    await crew.start(model=usual.settings() | {"web_search": True, "fallback": "aws"}, models={"aws": spare.settings()})
    chat.dm(ANN, "what is new")
    await chat.wait_for("Sources")
    usual.everything = Error(402, "Payment required", "billing_error")
    chat.dm(ANN, "TOK2")
    await chat.wait_for("DONE2")
    assert "an earlier web search" in spare.requests[0].text and "sealed" not in spare.requests[0].text


@pytest.mark.parametrize(
    ("enabled", "role", "actors", "offered"),
    [
        (True, Role.member, ["slack:U1"], True),
        (False, Role.admin, ["slack:U1"], False),
        (True, Role.viewer, ["slack:U1"], False),
        (True, Role.member, ["webhook:alerts", "slack:U1"], False),
    ],
)
def test_it_is_offered_only_in_a_members_work(enabled, role, actors, offered):
    services = SimpleNamespace(settings=loading.parse({"model": {"web_search": enabled}}, None, {}))
    services.model = Model(services.settings.model)
    run = SimpleNamespace(caller=Caller(services, "ada", nowhere(), actors, "", role), model="", prompt=Prompt("", []))
    choice = ModelChoice(run)
    run.transcript = Transcript(
        "lead", 0, [Entry("prompt", 0, ""), Entry("input", 0, dump([text_block("Hello")]))], run.prompt.body
    )
    assert bool(choice.request_fields().get("tools")) == offered


@pytest.mark.parametrize(("following", "kept"), [([], True), ([{"type": "text", "text": "Stop"}], False)])
def test_a_search_that_waits_is_forgotten_if_a_person_speaks_first(following, kept):
    calls = [{"type": "server_tool_use", "id": "a"}, {"type": "tool_use", "id": "b"}]
    results = [{"type": "tool_result", "tool_use_id": "b", "content": "ok"}, *following]
    messages = [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
    fields = fitting.fitted({"tools": [{"name": "web_search"}], "messages": messages}, ModelSettings(), ())
    assert fields["messages"][0]["content"] == calls[0 if kept else 1 :]
