"""The ways to a model: `[model]`, each `[models.NAME]`, and the fallbacks that follow them."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from agents.config.model import CONNECTION_KEYS, ModelSettings
from agents.config.settings import CrewSettings
from agents.model.prices import REGIONAL_MARKUP, Tariff
from router.text import did_you_mean

SELLERS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google", "foundry": "azure"}


@dataclass(frozen=True, slots=True)
class Route:
    table: str
    """Where its connection is set, as `[model]` or `[models.NAME]`."""
    settings: ModelSettings

    @property
    def model(self) -> str:
        return self.settings.name

    @property
    def title(self) -> str:
        """What people are shown. A fallback is often the same model, reached another way."""
        return self.model if self.table == "[model]" else f"{self.model} in {self.table}"

    @property
    def key(self) -> str:
        """Routes with the same key fail and recover together."""
        return f"{self.table} {self.model}"

    @property
    def tariff(self) -> Tariff:
        settings = self.settings
        if settings.base_url and urlsplit(settings.base_url).hostname == "openrouter.ai":
            return Tariff(self.model, "openrouter")
        # The price list has only the price of Vertex's global endpoint.
        regional = settings.provider == "vertex" and settings.region not in ("", "global")
        return Tariff(self.model, SELLERS[settings.provider], REGIONAL_MARKUP if regional else 1)


def chain(settings: CrewSettings, name: str = "") -> list[Route]:
    """The route of a teammate's `model`, or else the lead's, and then its fallbacks."""
    routes = [_named(settings, name, Route("[model]", settings.model))]
    while fallback := routes[-1].settings.fallback:
        route = _named(settings, fallback, routes[-1])
        if any(route.key == earlier.key for earlier in routes):
            break
        routes.append(route)
    return routes


def every(settings: CrewSettings) -> list[Route]:
    names = ("", *(mate.model for mate in settings.teammates.values()), *settings.models)
    return list({route.key: route for name in names for route in chain(settings, name)}.values())


def _named(settings: CrewSettings, name: str, beside: Route) -> Route:
    """A name that has no table is another model on the connection of the route `beside` it."""
    if table := settings.models.get(name):
        if table.model_fields_set.isdisjoint(CONNECTION_KEYS):  # All or nothing, so that no key goes to a new address.
            shared = {key: getattr(settings.model, key) for key in CONNECTION_KEYS}
            return Route("[model]", table.model_copy(update=shared))
        return Route(f"[models.{name}]", table)
    if name in ("", beside.model):
        return beside
    return Route(beside.table, beside.settings.model_copy(update={"name": name}))


def faults(settings: CrewSettings) -> Iterator[str]:
    for name in settings.models:
        route = chain(settings, name)[0].settings
        if name == settings.model.name:
            yield f"[models.{name}]: that is the name of the model in [model]. Give this table another."
        if not route.configured and not settings.models[name].model_fields_set.isdisjoint(CONNECTION_KEYS):
            yield f'[models.{name}] api_key: it is missing. To use the variable, write "env:ANTHROPIC_API_KEY".'
        if route.web_search and route.provider == "bedrock":
            yield f"[models.{name}] web_search: Bedrock has no web search."
    tables = {"[model]": settings.model} | {f"[models.{name}]": table for name, table in settings.models.items()}
    for where, table in tables.items():
        # Any other name is taken for a model's own, so a typing error would show only in the outage.
        if table.fallback not in settings.models and (close := did_you_mean(table.fallback, settings.models)):
            yield f"{where} fallback: there is no [models.{table.fallback}].{close}"
