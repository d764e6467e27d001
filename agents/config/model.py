"""The config tables of models and their prices."""

from typing import Literal, Self

from pydantic import Field, model_validator

from router.config.settings import Secret, Table, Url

Provider = Literal["anthropic", "bedrock", "vertex", "foundry"]
CONNECTION_KEYS = ("provider", "api_key", "base_url", "region", "project", "workspace_id", "headers")
"""The keys that say where a model is, and whose account pays."""


class ModelSettings(Table):
    name: str = Field("claude-sonnet-5-6", min_length=1, description="The model of the lead, and teammates' default.")
    provider: Provider = Field("anthropic", description="Who serves it. `anthropic` also covers gateways.")
    api_key: Secret | None = Field(
        None,
        description="Or, in `[model]`, `ANTHROPIC_API_KEY`. Bedrock and Vertex can use the host's own credentials.",
    )
    base_url: Url | None = Field(
        None, description="A gateway, a local server or a Foundry resource; or, in `[model]`, `ANTHROPIC_BASE_URL`."
    )
    region: str = Field("", pattern=r"^[a-z0-9-]*$", description="Unset: `AWS_REGION` on Bedrock, `global` on Vertex.")
    project: str = Field("", pattern=r"^[a-z0-9.:-]*$", description="The Google Cloud project, for Vertex.")
    workspace_id: str = Field("", pattern=r"^[\w-]*$", description="For an Anthropic key that spans workspaces.")
    headers: dict[str, Secret] = Field({}, description="More headers for each call, such as a gateway's own key.")
    fallback: str = Field("", description="A name from `[models]`, or another model here, that answers in an outage.")
    web_search: bool = Field(False, description="Let the model search the web, in members' and admins' work.")
    context_tokens: int | None = Field(
        None, ge=2000, description="The size of a small context. Three quarters of it are input, and the rest output."
    )
    pictures: bool | None = Field(
        None, description="Whether it takes pictures, or gets a note in their place. Unset: only Claude takes them."
    )
    pdfs: bool | None = Field(None, description="The same, for PDFs.")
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
        return bool(self.api_key or self.base_url or self.provider != "anthropic")

    @property
    def is_claude(self) -> bool:
        """A local server or a gateway may serve any model."""
        return self.provider != "anthropic" or not self.base_url or "claude" in self.name.lower()

    @property
    def may_be_local(self) -> bool:
        """A local server may ignore the name, and so run under the default one."""
        return not self.is_claude or (self.provider == "anthropic" and not self.api_key)

    @model_validator(mode="after")
    def _check_provider(self) -> Self:
        if self.provider == "foundry" and not (self.api_key and self.base_url):
            raise ValueError("Foundry needs `api_key`, and `base_url` as https://NAME.services.ai.azure.com/anthropic")
        if self.provider == "vertex" and not self.project:
            raise ValueError("Vertex needs `project`")
        if self.provider == "bedrock" and "name" not in self.model_fields_set:
            raise ValueError('Bedrock needs `name`, as its own model id, such as "anthropic.claude-sonnet-5-6"')
        if self.provider == "bedrock" and self.web_search:
            raise ValueError("Bedrock has no web search, so remove `web_search`")
        return self


class PriceSettings(Table):
    input: float = Field(ge=0, description="US dollars for a million input tokens.")
    output: float = Field(ge=0, description="US dollars for a million output tokens.")
    cache_write: float | None = Field(None, ge=0, description="Unset: 1.25 times `input`.")
    cache_read: float | None = Field(None, ge=0, description="Unset: a tenth of `input`.")
