"""Teammates on different routes, fallbacks, and telling one request's failure from an outage."""

import asyncio

import pytest

from agents.model import health, routes
from agents.reports import health as reports
from agents.team import pauses
from bot.config import loading
from router.failures import Misconfigured
from tests.standins.base import until
from tests.standins.model import KEY, Call, Error
from tests.standins.providers import ProviderStandIn
from tests.support.crew import ANN, BEN
from tests.support.marks import on_both_stores

BUSY = Error(529, "Overloaded", "overloaded_error")


def load(environment=None, **tables):
    return loading.parse(tables, None, environment or {})


@pytest.fixture
async def spare(serve):
    return await serve(ProviderStandIn())


@on_both_stores
async def test_a_fallback_takes_over_says_so_once_and_hands_back(crew, chat, model, spare):
    await crew.start(model={"fallback": "spare"}, models={"spare": spare.settings() | {"name": "claude-haiku-5-5"}})
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    model.everything = BUSY
    for number in (2, 3):
        chat.dm(ANN, f"TOK{number}")
        await chat.wait_for(f"DONE{number}")
    (notice,) = chat.showing("haiku-5-5 in [models.spare] (the fallback) is answering until claude-sonnet-5-6 is back")
    assert "Overloaded" in notice.text and await pauses.current(crew.db) is None
    assert [failure.model for failure in await health.last_failures(crew.db)] == ["claude-sonnet-5-6"]
    assert all("thinking" not in request.text for request in spare.requests)
    model.everything = None
    alone = crew.config.model_copy(update={"model": crew.config.model.model_copy(update={"fallback": ""})})
    await until(lambda: crew.service.services.health.can_try(alone))
    chat.dm(ANN, "TOK4")
    await chat.wait_for("DONE4")
    assert "DONE3" in model.requests[-1].text and not spare.asked("TOK4")
    assert await health.last_failures(crew.db) == []
    billed = await crew.db.column("SELECT model FROM ledger ORDER BY id")
    assert [name.split("-")[1] for name in billed] == ["sonnet", "haiku", "haiku", "sonnet"]


async def test_two_routes_to_one_model_are_reported_apart(crew, chat, model, spare):
    model.everything = BUSY
    await crew.start(model={"fallback": "spare"}, models={"spare": spare.settings()})
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    found = await reports.read(crew.db, crew.config, ())
    verdicts = {part.name: part.verdict for part in found.models}
    assert verdicts == {"claude-sonnet-5-6": "bad", "claude-sonnet-5-6 in [models.spare]": "good"}
    assert "model" not in found.why_waiting(crew.config, "")


async def test_a_fallback_takes_over_from_a_model_that_is_silent(crew, chat, model, spare, monkeypatch):
    monkeypatch.setattr("agents.model.client.PATIENCE_WITH_FALLBACK", 0.1)
    model.everything = lambda request: asyncio.Event().wait()
    await crew.start(model={"fallback": "spare"}, models={"spare": spare.settings()})
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1"), await chat.wait_for("did not begin its answer in time")


async def test_work_waits_only_when_the_fallback_is_down_too(crew, chat, model, spare):
    model.everything = spare.everything = BUSY
    await crew.start(model={"fallback": "spare"}, models={"spare": spare.settings()})
    chat.command(ANN, "/task TOK1")
    await chat.wait_for("Your request is kept")
    spare.everything = None
    assert (await crew.task(1, "completed")).attempts == 0
    assert await pauses.current(crew.db) is None


async def test_one_teammates_outage_holds_up_no_one_else(crew, chat, model, spare):
    spare.everything = Error(401, "invalid key", "authentication_error")
    await crew.start(models={"own": spare.settings()}, teammates={"ada": {"model": "own"}, "bob": {}})
    chat.command(ANN, "/task to:ada TOK1")
    await chat.wait_for("Check [models.own] api_key")
    chat.command(ANN, "/task to:bob TOK2")
    await chat.wait_for("DONE2")
    assert await pauses.current(crew.db) is None
    spare.everything = None
    assert (await crew.task(1, "completed")).attempts == 0
    assert not model.asked("TOK1") and not spare.asked("TOK2")


@pytest.mark.parametrize("status", [500, 403])
async def test_a_request_that_the_server_always_fails_on_stops_only_itself(crew, chat, model, status):
    model.everything = lambda request: Error(status, "Template error") if "poison" in request.text else "Fine."
    await crew.start()
    chat.dm(ANN, "poison")
    await chat.wait_for("keeps failing on this one: Template error")
    chat.dm(ANN, "and now?")
    await chat.wait_for("Fine.")
    assert not chat.showing("Your request is kept")


async def test_an_outage_stops_showing_once_no_work_has_met_it_for_a_while(crew, chat, model):
    model.everything = Error(401, "invalid key", "authentication_error")
    await crew.start()
    chat.command(BEN, "/task job")
    await chat.wait_for("Your request is kept")
    await crew.operator("/cancel 1")
    crew.advance(health.LAPSE_SECONDS + 100)

    async def lapsed():
        return await pauses.current(crew.db) is None

    await until(lapsed)
    assert "rejected" in (await health.last_failures(crew.db))[0].why


async def test_thinking_that_another_provider_signed_is_left_out(crew, chat, model):
    foreign = Error(400, "messages.1.content.0: Invalid `signature` in `thinking` block", "invalid_request_error")
    model.on("job", Call("list_tasks"), lambda request: foreign if "thinking" in request.text else "Done.")
    await crew.start()
    chat.dm(ANN, "job")
    await chat.wait_for("Done.")


def test_a_table_shares_the_usual_connection_only_if_it_names_none_of_its_own():
    tables = {"cheap": {"name": "claude-haiku-5-5"}, "local": {"base_url": "http://127.0.0.1:1", "fallback": "cheap"}}
    config = load({"ANTHROPIC_API_KEY": KEY}, model={"fallback": "local"}, models=tables)
    assert [bool(route.settings.api_key) for route in routes.chain(config)] == [True, False, True]


def test_anthropics_variables_are_read_but_never_for_another_provider():
    assert load({"ANTHROPIC_AUTH_TOKEN": KEY}).model.api_key.get_secret_value() == KEY
    variables = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "https://example.com"}
    model = load(variables, model={"provider": "Vertex", "project": "acme"}).model
    assert (model.api_key, model.base_url) == (None, None)


def test_fallbacks_may_name_each_other():
    config = load(models={"a": {"name": "x", "fallback": "b"}, "b": {"name": "y", "fallback": "a"}})
    assert [route.model for route in routes.chain(config, "a")] == ["x", "y"]


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ({"model": {"fallback": "spar"}, "models": {"spare": {}}}, "Did you mean spare"),
        ({"models": {"direct": {"provider": "anthropic"}}}, "api_key: it is missing"),
        ({"model": {"provider": "foundry", "api_key": KEY}}, "base_url"),
        ({"model": {"provider": "vertex"}}, "project"),
        ({"model": {"provider": "bedrock"}}, "its own model id"),
        ({"model": {"provider": "bedrock", "name": "x", "web_search": True}}, "no web search"),
    ],
)
def test_a_route_that_cannot_work_is_refused_with_the_fix(tables, said):
    with pytest.raises(Misconfigured, match=said):
        load(**tables)
