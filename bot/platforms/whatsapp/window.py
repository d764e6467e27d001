"""The 24 hours after a person's last message, outside which WhatsApp takes only templates."""

import asyncio
import time

from bot.config.platforms import WhatsAppSettings
from bot.platforms.whatsapp.api import Api
from bot.platforms.whatsapp.people import recipient
from router.failures import log
from router.platforms.protocol import Inlet, SendError, UnknownOutcome

DAY = 24 * 3600


class Windows:
    def __init__(self, settings: WhatsAppSettings, api: Api) -> None:
        self._settings, self._api = settings, api
        self.inlet: Inlet | None = None
        """Set on the node that listens. Other nodes keep these times in memory."""
        self._times: dict[str, str] = {}
        self._inviting = asyncio.Lock()

    async def opened(self, person: str) -> None:
        await self._record("wrote", person)

    async def opened_since(self, person: str, second: float) -> bool:
        return int(await self._last_time("wrote", person)) > second

    async def invite(self, person: str) -> None:
        """Send the template that asks the person to write, unless they have had it already. Meta charges for each."""
        if not self._settings.template:
            return
        async with self._inviting:
            invited, wrote = await self._last_time("invited", person), await self._last_time("wrote", person)
            if invited > max(wrote, time.time() - DAY):
                return
            language = {"policy": "deterministic", "code": self._settings.template_language}
            template = {"name": self._settings.template, "language": language}
            try:
                await self._api.post({**recipient(person), "type": "template", "template": template})
            except SendError as error:
                log.warning("whatsapp.template was not sent; check that it is approved", why=str(error))
                if not isinstance(error, UnknownOutcome):
                    return
            await self._record("invited", person)

    async def _record(self, event: str, person: str) -> None:
        key, now = f"whatsapp:{event}:{person}", repr(time.time())
        if self.inlet:
            await self.inlet.remember(key, now)
        else:
            self._times[key] = now

    async def _last_time(self, event: str, person: str) -> float:
        key = f"whatsapp:{event}:{person}"
        return float((await self.inlet.recall(key) if self.inlet else None) or self._times.get(key, 0))
