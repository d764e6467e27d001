"""The SDK's client for each provider."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from agents.config.model import ModelSettings
from router.config.tls import trusted

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrockMantle, AsyncAnthropicVertex

    Client = AsyncAnthropic | AsyncAnthropicBedrockMantle | AsyncAnthropicVertex

ANTHROPIC_URL = "https://api.anthropic.com"
CREDENTIAL_LIBRARIES = {"bedrock": "botocore", "vertex": "google.auth"}
"""What finds the host's own credentials. Each comes with the extra that is named after its provider."""


def connect(settings: ModelSettings) -> "Client":
    """Importing the SDK takes over a second, so call this in a thread."""
    import anthropic

    importlib.import_module("genai_prices")
    os.environ.pop("ANTHROPIC_CUSTOM_HEADERS", None)  # The SDK would send one gateway's key on every route.
    key = settings.api_key.get_secret_value() if settings.api_key else None
    headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
    if not key and settings.provider in CREDENTIAL_LIBRARIES:
        importlib.import_module(CREDENTIAL_LIBRARIES[settings.provider])
    options: dict[str, Any] = {
        "base_url": settings.base_url,
        "max_retries": 0,  # The loop retries, so that each try is checked against the budget.
        "default_headers": headers
        | ({"anthropic-workspace-id": settings.workspace_id} if settings.workspace_id else {}),
        "http_client": anthropic.DefaultAioHttpClient(verify=trusted()),
    }
    match settings.provider:
        case "bedrock":
            return anthropic.AsyncAnthropicBedrockMantle(api_key=key, aws_region=settings.region or None, **options)
        case "vertex":
            region = settings.region or "global"
            return anthropic.AsyncAnthropicVertex(
                access_token=key, region=region, project_id=settings.project, **options
            )
        case "foundry":
            return anthropic.AsyncAnthropicFoundry(api_key=key, **options)
    # Left to itself, the SDK would fill in a key or an address from variables that are meant for `[model]` alone.
    options["base_url"] = settings.base_url or ANTHROPIC_URL
    return anthropic.AsyncAnthropic(api_key=key or "none", **options)
