"""Whether Meta has ever called the webhook. Sending can work while no message arrives, and nothing else shows it."""

from router.platforms.protocol import Finding, Inlet
from router.store import Reader, key_values

SIGNED, BADLY_SIGNED, VERIFIED = "signed", "badly signed", "verified"
SUBJECT = "WhatsApp webhook"
FIXES = {
    BADLY_SIGNED: (
        "Calls have come, but none was signed with whatsapp.app_secret.",
        "Copy the app secret from App settings > Basic.",
    ),
    VERIFIED: (
        "Meta has verified its address, but no message has arrived.",
        "Write to the number. If nothing comes, subscribe to `messages`, publish the app, and subscribe it to the "
        "business account with POST /WABA-ID/subscribed_apps. docs/whatsapp.md has the steps.",
    ),
    None: (
        "Meta has never called it.",
        "Start `crewline run`, and enter its public address in the app's webhook settings, as docs/whatsapp.md says.",
    ),
}


def _key(number: str, event: str) -> str:
    return f"webhook:{number}:{event}"


class Arrivals:
    def __init__(self, number: str, inlet: Inlet) -> None:
        self._number, self._inlet = number, inlet
        self._noted: set[str] = set()

    async def note(self, event: str) -> None:
        if event not in self._noted:
            self._noted.add(event)
            await self._inlet.remember(_key(self._number, event), "yes")


async def check_webhook(db: Reader, phone_number_id: str) -> Finding:
    for event in (SIGNED, BADLY_SIGNED, VERIFIED):
        if await key_values.get(db, f"whatsapp:{_key(phone_number_id, event)}"):
            if event == SIGNED:
                return Finding(SUBJECT, "ok", "Messages for this number have arrived.")
            return Finding(SUBJECT, "warning", *FIXES[event])
    return Finding(SUBJECT, "warning", *FIXES[None])
