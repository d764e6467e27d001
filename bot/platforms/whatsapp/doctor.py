"""WhatsApp's lines of `crewline doctor`. The `arrivals` module adds the one about the webhook."""

from bot.config.platforms import WhatsAppSettings
from bot.platforms.whatsapp.api import Api
from router.failures import Misconfigured
from router.platforms.protocol import Finding, SendError


async def diagnose(api: Api, settings: WhatsAppSettings) -> list[Finding]:
    try:
        number = await api.number()
    except Misconfigured as error:
        return [Finding("WhatsApp token and number", "failed", "rejected", str(error))]
    except SendError as error:
        return [Finding("WhatsApp", "failed", str(error), "Check the network, any proxy, and whatsapp.api_url.")]
    findings = [Finding("WhatsApp token and number", "ok", f"sending as {number.get('display_phone_number')}")]
    if not settings.template:
        detail = "none is set, so no one is told of an answer that is ready over 24 hours after they wrote"
        fix = "Set whatsapp.template to an approved template without parameters."
        findings.append(Finding("WhatsApp template", "warning", detail, fix))
    listed = (*settings.allow, *settings.admins, *settings.viewers)
    if local := [entry for entry in listed if entry.startswith("0")]:
        fix = "Write each number with its country code, such as +44 7700 900123."
        findings.append(Finding("WhatsApp people", "warning", f"no country code in {', '.join(local)}", fix))
    return findings
