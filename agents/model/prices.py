"""What a model call costs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from agents.config.model import PriceSettings

EXPECTED_OUTPUT_TOKENS = 1500
SEARCH_USD = 0.01
REGIONAL_MARKUP = 1.1
"""What the clouds add for keeping a call within a region."""
GATEWAY_PREFIXES = {
    "bedrock": "aws",
    "bedrock_mantle": "aws",
    "vertex_ai": "google",
    "gemini": "google",
    "azure_ai": "azure",
}
"""Gateways name a model `SELLER/MODEL`. These sellers have another name in the price list."""
Basis = Literal["priced", "unpriced", "estimate"]


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0
    web_searches: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.cache_write_tokens + self.cache_read_tokens + self.output_tokens


@dataclass(frozen=True, slots=True)
class Tariff:
    """A model as one seller prices it."""

    model: str
    seller: str = "anthropic"
    """Its name in the price list."""
    markup: float = 1


class Prices:
    def __init__(self, overrides: Mapping[str, PriceSettings], unpriced_tokens_per_usd: int) -> None:
        self._overrides, self._unpriced_tokens_per_usd = overrides, unpriced_tokens_per_usd
        self._estimates: dict[tuple[Tariff, int], float] = {}

    def cost(self, tariff: Tariff, usage: Usage) -> tuple[float, Basis]:
        searches = usage.web_searches * SEARCH_USD
        if price := self._overrides.get(tariff.model):
            write = price.input * 1.25 if price.cache_write is None else price.cache_write
            read = price.input / 10 if price.cache_read is None else price.cache_read
            inward = (
                usage.input_tokens * price.input + usage.cache_write_tokens * write + usage.cache_read_tokens * read
            )
            return (inward + usage.output_tokens * price.output) / 1e6 + searches, "priced"
        if (listed := _listed(tariff, usage)) is not None:
            return listed + searches, "priced"
        return usage.total / self._unpriced_tokens_per_usd + searches, "unpriced"

    def estimate(self, tariff: Tariff, context_tokens: int) -> float:
        """On the high side: nothing is taken to be cached, and the size is rounded up."""
        key = (tariff, context_tokens // 1000 + 1)
        if key not in self._estimates:
            usage = Usage(cache_write_tokens=key[1] * 1000, output_tokens=EXPECTED_OUTPUT_TOKENS)
            self._estimates[key] = self.cost(tariff, usage)[0]
        return self._estimates[key]


def _listed(tariff: Tariff, usage: Usage) -> float | None:
    import genai_prices

    counted = genai_prices.Usage(
        input_tokens=usage.total - usage.output_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        output_tokens=usage.output_tokens,
    )
    for each in _as_listed(tariff):
        with suppress(LookupError):
            price = genai_prices.calc_price(counted, each.model, provider_id=each.seller)
            return float(price.total_price) * each.markup
    return None


def _as_listed(tariff: Tariff) -> Iterator[Tariff]:
    """The tariff, and then what else the price list may have it under."""
    yield tariff
    prefix, _, rest = tariff.model.partition("/")
    if rest:
        yield from _as_listed(Tariff(rest, GATEWAY_PREFIXES.get(prefix, prefix), tariff.markup))
    elif tariff.seller == "aws" and tariff.model.startswith("anthropic."):  # The list lacks some of these ids.
        yield Tariff(tariff.model.removeprefix("anthropic."), "anthropic", REGIONAL_MARKUP)
