"""One contract for every provider, each through the SDK's own client with made-up credentials."""

import sys

import pytest

from agents.config.model import ModelSettings
from agents.model.client import SMALL_REQUEST, Model
from agents.model.errors import Cut, Invalid, Outage, Overflow, PerhapsOutage
from agents.model.meter import Meter
from agents.model.prices import Prices, Tariff, Usage
from agents.model.routes import Route
from tests.standins.model import Call, Error, Stop
from tests.standins.providers import ProviderStandIn
from tests.support.crew import ANN

pytestmark = pytest.mark.usefixtures("no_cloud_account")
on_every_provider = pytest.mark.parametrize("provider", ["anthropic", "bedrock", "vertex", "foundry"])


async def call(server, **changes):
    route = Route("[model]", ModelSettings(**server.settings() | changes))
    model = Model(route.settings)
    try:
        return await model.call(route, SMALL_REQUEST | {"max_tokens": 100}, Meter(100, 0))
    finally:
        await model.close()


@on_every_provider
async def test_a_task_uses_tools_and_is_priced_as_its_provider_bills(crew, chat, serve, provider):
    server = await serve(ProviderStandIn(provider))
    server.usage = {"input_tokens": 10_000, "cache_read_input_tokens": 20_000, "output_tokens": 1000}
    server.on("job", Call("write_file", path="a", content="1"), "All done.")
    await crew.start(model=server.settings())
    chat.command(ANN, "/task job")
    task = await crew.task(1, "completed")
    regional = 1.1 if provider in ("bedrock", "vertex") else 1
    assert (task.result, task.cost) == ("All done.", pytest.approx(2 * (0.02 + 0.002 + 0.01) * regional))


@on_every_provider
async def test_failures_mean_the_same(serve, provider):
    server = await serve(ProviderStandIn(provider))
    with pytest.raises(Outage, match=r"key was rejected \(invalid bearer token\).*\[model\] api_key"):
        await call(server, api_key="a-wrong-key")
    for step, meaning in [
        (Error(529, "Overloaded", "overloaded_error"), Outage),
        (Error(400, "prompt is too long", "invalid_request_error"), Overflow),
        (Error(400, "Bad", "invalid_request_error"), Invalid),
        (Stop("cut"), Cut),
    ]:
        server.everything = step
        with pytest.raises(meaning):
            await call(server)


async def test_bedrock_signs_with_the_hosts_credentials_and_waits_while_it_has_none(serve, monkeypatch):
    server = await serve(ProviderStandIn("bedrock"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIAMADEUP")
    with pytest.raises(Outage, match=r"cannot be signed.*AWS_SECRET_ACCESS_KEY"):
        await call(server, api_key=None)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    assert (await call(server, api_key=None)).text


async def test_vertex_says_what_is_wrong_with_the_hosts_credentials_or_which_extra_is_missing(serve, monkeypatch):
    server = await serve(ProviderStandIn("vertex"))
    with pytest.raises(Outage, match=r"cannot be signed.*/dev/null"):
        await call(server, api_key=None)
    monkeypatch.setitem(sys.modules, "google.auth", None)
    with pytest.raises(Outage, match=r'pip install ".\[vertex\]"'):
        await call(server, api_key=None)


@pytest.mark.parametrize(
    ("error", "meaning", "said"),
    [
        (Error(400, "This key must include the anthropic-workspace-id header"), Outage, "Set .model. workspace_id"),
        (Error(400, "Too much text", code="document_text_limit_exceeded"), Overflow, "Too much text"),
        (Error(400, "No connected db.", "no_db_connection"), Outage, "key was rejected"),
        (Error(400, "400: {'error': 'Invalid model name passed in model=x'}", "None"), Outage, "was not found"),
        (Error(400, "This model's maximum context length is 8192 tokens."), Overflow, "8192"),
    ],
    ids=["workspaces", "long document", "LiteLLM key", "LiteLLM model", "vLLM"],
)
async def test_a_400_is_read_for_what_it_means(model, error, meaning, said):
    model.everything = error
    with pytest.raises(meaning, match=said):
        await call(model)


@pytest.mark.parametrize(
    ("kind", "meaning", "passing"),
    [
        ("server_error", PerhapsOutage, True),  # llama.cpp's, which one request can cause every time.
        ("overloaded_error", Outage, True),
        ("authentication_error", Outage, False),
        ("billing_error", Outage, False),
    ],
)
async def test_an_error_inside_a_stream_is_read_by_its_type(model, kind, meaning, passing):
    model.everything = Error(200, "No", kind)
    with pytest.raises(Outage) as raised:
        await call(model)
    assert (raised.type, raised.value.passing) == (meaning, passing)


@pytest.mark.parametrize(
    ("provider", "changes", "status", "fix"),
    [
        ("bedrock", {"name": "global.anthropic.claude-sonnet-5-6"}, 404, "with no `global.`"),
        ("bedrock", {}, 404, "name and region"),
        ("vertex", {"region": "europe-west1"}, 404, "only in `global`, `us` and `eu`"),
        ("vertex", {}, 401, "may have expired"),
        ("bedrock", {"api_key": None}, 401, "Renew the host's"),
    ],
)
async def test_a_clouds_refusal_comes_with_that_clouds_fix(serve, monkeypatch, provider, changes, status, fix):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIAMADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    server = await serve(ProviderStandIn(provider))
    server.everything = Error(status)
    with pytest.raises(Outage, match=fix):
        await call(server, **changes)


async def test_an_address_that_ends_in_v1_is_named_as_the_cause(serve):
    server = await serve(ProviderStandIn())
    with pytest.raises(Outage, match="Take /v1 off"):
        await call(server, base_url=f"{server.url}/v1/")


async def test_a_workspace_and_a_gateways_headers_are_sent_but_none_from_the_environment(serve, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Other-Gateway-Key: secret")
    server = await serve(ProviderStandIn())
    await call(server, workspace_id="wrkspc_01", headers={"X-Team": "platform"})
    assert (server.headers[0]["anthropic-workspace-id"], server.headers[0]["x-team"]) == ("wrkspc_01", "platform")
    assert "x-other-gateway-key" not in server.headers[0]


@pytest.mark.parametrize(
    ("tariff", "usd"),
    [
        (Tariff("anthropic/claude-sonnet-5-6"), 0.2),
        (Tariff("anthropic/claude-sonnet-5-6", "openrouter"), 0.2),
        (Tariff("bedrock/eu.anthropic.claude-sonnet-5-6"), 0.22),
        (Tariff("global.anthropic.claude-sonnet-5-6", "aws"), 0.2),
        (Tariff("anthropic.claude-haiku-4-5", "aws"), 0.11),
        (Tariff("bedrock_mantle/anthropic.claude-haiku-4-5"), 0.11),
        (Tariff("openrouter/anthropic/claude-sonnet-5-6"), 0.2),
        (Tariff("vertex_ai/claude-sonnet-5-6"), 0.2),
    ],
)
def test_a_gateways_name_for_a_model_has_its_price(tariff, usd):
    assert Prices({}, 1).cost(tariff, Usage(100_000)) == (pytest.approx(usd), "priced")
