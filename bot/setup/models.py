"""Trying each route to a model with one small call, which costs a small fraction of a cent."""

import asyncio

from agents.model import routes, web_search
from agents.model.client import SMALL_ANSWER_TOKENS, SMALL_REQUEST, Model, Response
from agents.model.errors import ModelError, Outage
from agents.model.meter import Meter
from agents.model.prices import Prices, Usage
from agents.model.routes import Route
from agents.team.pauses import NO_MODEL, SET_UP_A_MODEL
from bot.config.schema import Config
from router.platforms.protocol import Finding

TIMEOUT_SECONDS = 60
"""A local server may have to load its model first."""
LEAD_TOKENS, ROOMY_CONTEXT = 5000, 16_000
"""About what the lead's instructions and tools take, and a context that leaves room for work beside them."""
TOOL = {"name": "clock", "description": "Tell the time.", "input_schema": {"type": "object", "properties": {}}}


async def check(config: Config) -> list[Finding]:
    usable = [route for route in routes.every(config) if route.settings.configured]
    findings = []
    if not config.model.configured:
        findings.append(Finding("Model", "warning", f"{NO_MODEL} Only runbooks work.", SET_UP_A_MODEL))
    for route, finding in zip(usable, await asyncio.gather(*map(try_route, usable)), strict=True):
        findings += [finding, _price(config, route)]
        if (size := route.settings.context_tokens) and size < ROOMY_CONTEXT:
            findings.append(_small_context(config, route, size))
        if route.settings.may_be_local and finding.state != "failed":
            findings.append(await _try_tools(route))
        if route.settings.web_search and finding.state != "failed":
            findings.append(await _try_search(route))
    return findings


async def _call(route: Route, **more: object) -> Response:
    model, request = Model(route.settings), SMALL_REQUEST | {"max_tokens": SMALL_ANSWER_TOKENS} | more
    try:
        await model.load()
        return await asyncio.wait_for(model.call(route, request, Meter(SMALL_ANSWER_TOKENS, 0)), TIMEOUT_SECONDS)
    finally:
        await model.close()


async def _try_tools(route: Route) -> Finding:
    """If the model's chat template has no place for tools, Ollama refuses them, and llama.cpp drops them silently."""
    subject, fix = f"Tools of {route.title}", "Choose a model that can call tools, with a chat template that has them."
    try:
        plain, offered = (await _call(route)).usage, (await _call(route, tools=[TOOL])).usage
    except (Outage, TimeoutError) as error:
        return Finding(subject, "failed", str(error) or "It did not answer.", "Look in the server's log.")
    except ModelError as error:
        return Finding(subject, "failed", str(error), fix)
    if 0 < plain.total - plain.output_tokens == offered.total - offered.output_tokens:
        return Finding(
            subject, "failed", "The server drops them: a prompt has as many tokens with one as without.", fix
        )
    return Finding(
        subject, "ok", "The server accepts them. `crewline doctor --live` shows whether the model calls one."
    )


async def _try_search(route: Route) -> Finding:
    subject = f"Web search of {route.title}"
    try:
        await _call(route, tools=[web_search.definition(route.settings)])
    except (ModelError, TimeoutError) as error:
        fix = "Have the provider's admin switch web search on, or remove web_search from the config."
        return Finding(subject, "failed", str(error) or "It did not answer.", fix)
    return Finding(subject, "ok", "The provider accepts the tool. No search was asked for.")


async def try_route(route: Route) -> Finding:
    subject, fix = f"Model {route.title}", f"Check the network, any proxy, and {route.table}."
    try:
        await _call(route)
    except Outage as outage:
        return Finding(subject, "failed", outage.text, outage.fix or fix)
    except (ModelError, TimeoutError) as error:
        return Finding(subject, "failed", str(error) or "It did not answer.", fix)
    if not route.settings.is_claude and not route.settings.context_tokens:
        detail = "It answered a small request, but the size of its context is not known."
        return Finding(subject, "warning", detail, "Set context_tokens beside its name.")
    return Finding(subject, "ok", "It answered a small request.")


def _small_context(config: Config, route: Route, size: int) -> Finding:
    cannot_fit = size < LEAD_TOKENS and route.key in {each.key for each in routes.chain(config)}
    detail = f"It is {size:,} tokens, and the lead's instructions and tools alone take about {LEAD_TOKENS:,}."
    fix = f"Give the server at least {ROOMY_CONTEXT:,}, and set context_tokens to match."
    return Finding(f"Context of {route.title}", "failed" if cannot_fit else "warning", detail, fix)


def _price(config: Config, route: Route) -> Finding:
    rate, subject = config.budget.unpriced_tokens_per_usd, f"Price of {route.title}"
    prices = Prices(config.prices, rate)
    # A thousand tokens, since some prices rise for a long prompt.
    (inward, basis), (outward, _) = (prices.cost(route.tariff, use) for use in (Usage(1000), Usage(output_tokens=1000)))
    if basis == "priced":
        return Finding(subject, "ok", f"${inward * 1000:.2f} in and ${outward * 1000:.2f} out, for a million tokens.")
    detail = f"It is unknown, so budgets count {rate:,} tokens as a dollar."
    return Finding(subject, "warning", detail, f'Set input and output under [prices."{route.model}"].')
