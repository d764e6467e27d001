"""Asking the model's API and the chat platforms whether they take our settings. Nothing is posted or spent."""

import asyncio

from agents.config.model import ModelSettings
from agents.model.client import Model
from bot.platforms import adapters
from router.config.settings import PlatformAccess
from router.failures import Misconfigured
from router.platforms.protocol import Diagnoses, Finding

TIMEOUT_SECONDS = 30


async def check_platform(name: str, settings: PlatformAccess) -> list[Finding]:
    title = adapters.TITLES[name]
    try:
        platform, _ = adapters.build(name, settings)
        assert isinstance(platform, Diagnoses)
        try:
            return await asyncio.wait_for(platform.diagnose(), TIMEOUT_SECONDS)
        finally:
            await platform.close()
    except Misconfigured as error:
        return [Finding(title, "failed", "Its settings cannot be used.", str(error))]
    except Exception as error:
        timed_out = isinstance(error, TimeoutError)
        detail = "It did not answer." if timed_out else f"Its answer was not understood: {error!r}"
        return [Finding(title, "failed", detail, f"Check the network, any proxy, and [{name}] api_url.")]


async def check_model(settings: ModelSettings, name: str) -> Finding:
    import anthropic

    model, subject = Model(settings), f"Model {name}"
    network_fix = "Check the network, any proxy, and [model] base_url."
    try:
        await (await model.load()).models.retrieve(name, timeout=TIMEOUT_SECONDS)
    except (anthropic.AuthenticationError, anthropic.PermissionDeniedError):
        fix = "Make a key in the Claude Console, and put it in [model] api_key or ANTHROPIC_API_KEY."
        return Finding(subject, "failed", "The key was rejected.", fix)
    except anthropic.APIStatusError as error:
        if error.status_code == 404 and error.type == "not_found_error" and name in error.message:
            return Finding(subject, "failed", "There is no such model.", "Correct its name in the config.")
        if settings.base_url and error.status_code in (404, 405, 501):
            detail = "The server answers, but does not describe its models."
            return Finding(subject, "warning", detail, "Try it with `crewline chat`. [model] base_url takes no /v1.")
        return Finding(subject, "failed", f"The API answered with status {error.status_code}.", network_fix)
    except anthropic.APIError:
        return Finding(subject, "failed", "The API cannot be reached.", network_fix)
    finally:
        await model.close()
    return Finding(subject, "ok", "The API knows it, and takes the key.")
