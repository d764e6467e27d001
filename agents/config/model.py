"""The config tables of models and their prices."""

from typing import Literal

from pydantic import Field

from router.config.settings import Secret, Table, Url


class ModelSettings(Table):
    name: str = Field("claude-sonnet-5-6", min_length=1, description="The model of the lead, and teammates' default.")
    api_key: Secret | None = Field(None, description="Or `ANTHROPIC_API_KEY`.")
    base_url: Url | None = Field(None, description="A proxy or a local server; or `ANTHROPIC_BASE_URL`.")
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = Field(None, description="How hard it thinks.")
    max_tokens: int = Field(
        64_000, ge=1, description="The output limit. A lower one is lifted for an answer that reaches it."
    )
    compact_at_tokens: int = Field(100_000, ge=1000, description="A context this large is summarised.")
    compact_chat_at_tokens: int = Field(
        30_000, ge=1000, description="The lead's is summarised sooner, since its cache expires between messages."
    )
    timeout_seconds: float = Field(180, gt=0, description="A call that is silent for this long is tried again.")

    @property
    def configured(self) -> bool:
        return bool(self.api_key or self.base_url)


class PriceSettings(Table):
    input: float = Field(ge=0, description="US dollars for a million input tokens.")
    output: float = Field(ge=0, description="US dollars for a million output tokens.")
    cache_write: float | None = Field(None, ge=0, description="Unset: 1.25 times `input`.")
    cache_read: float | None = Field(None, ge=0, description="Unset: a tenth of `input`.")
