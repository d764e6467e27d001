"""What a model call costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from agents.config.model import PriceSettings

EXPECTED_OUTPUT_TOKENS = 1500
Basis = Literal["priced", "unpriced", "estimate"]


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.cache_write_tokens + self.cache_read_tokens + self.output_tokens


class Prices:
    def __init__(self, overrides: Mapping[str, PriceSettings], unpriced_tokens_per_usd: int) -> None:
        self._overrides, self._unpriced_tokens_per_usd = overrides, unpriced_tokens_per_usd
        self._estimates: dict[tuple[str, int], float] = {}

    def cost(self, model: str, usage: Usage) -> tuple[float, Basis]:
        if price := self._overrides.get(model):
            write = price.input * 1.25 if price.cache_write is None else price.cache_write
            read = price.input / 10 if price.cache_read is None else price.cache_read
            inward = (
                usage.input_tokens * price.input + usage.cache_write_tokens * write + usage.cache_read_tokens * read
            )
            return (inward + usage.output_tokens * price.output) / 1e6, "priced"
        import genai_prices

        counted = genai_prices.Usage(
            input_tokens=usage.total - usage.output_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            output_tokens=usage.output_tokens,
        )
        try:
            return float(genai_prices.calc_price(counted, model, provider_id="anthropic").total_price), "priced"
        except LookupError:
            return usage.total / self._unpriced_tokens_per_usd, "unpriced"

    def estimate(self, model: str, context_tokens: int) -> float:
        """On the high side: nothing is taken to be cached, and the size is rounded up."""
        key = (model, context_tokens // 1000 + 1)
        if key not in self._estimates:
            usage = Usage(cache_write_tokens=key[1] * 1000, output_tokens=EXPECTED_OUTPUT_TOKENS)
            self._estimates[key] = self.cost(model, usage)[0]
        return self._estimates[key]
