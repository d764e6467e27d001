"""The WhatsApp Cloud API adapter."""

import asyncio
from collections.abc import Sequence

from bot.config.platforms import WhatsAppSettings
from bot.platforms.cards import card_text
from bot.platforms.whatsapp import doctor
from bot.platforms.whatsapp.api import Api
from bot.platforms.whatsapp.buttons import choices
from bot.platforms.whatsapp.people import recipient
from bot.platforms.whatsapp.webhook import Webhook
from bot.platforms.whatsapp.window import Windows
from router.failures import log
from router.http.client import Json, check_size
from router.markdown.dialects import WHATSAPP
from router.markdown.split import split, units
from router.messages import Address, Attachment, File, Message
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import REPEAT_MARK, Action, Finding, Held, Inlet, Part, Receipt, SendError

TEXT_LIMIT = 4096 - len(REPEAT_MARK) - 1
BUTTON_TEXT_LIMIT = 1024
IMAGE_LIMIT, DOCUMENT_LIMIT = 5_000_000, 100_000_000
# A webhook is silent while no one writes, so the API is checked this often. The check also finds an expired token.
CHECK_SECONDS = 300
OVERALL = Limit("all", 80, 1)


class WhatsApp:
    def __init__(self, settings: WhatsAppSettings, pacer: Pacer) -> None:
        self._settings, self._pacer = settings, pacer
        self._api = Api(settings)
        self._windows = Windows(settings, self._api)
        self._text_already_sent: set[str] = set()

    async def listen(self, inlet: Inlet) -> None:
        self._windows.inlet = inlet
        async with Webhook(self._settings, self._windows, inlet).serving():
            while True:
                try:
                    await self._api.number()
                    inlet.contact()
                except SendError as error:
                    log.warning("the WhatsApp API is out of reach", why=str(error))
                await asyncio.sleep(CHECK_SECONDS)

    def split(self, markdown: str) -> list[str]:
        return split(markdown, WHATSAPP, TEXT_LIMIT)

    def limits(self, action: Action, address: Address) -> Sequence[Limit]:
        # One message to a person every 6 s, with bursts allowed.
        return (OVERALL,) if action in ("acknowledge", "react") else (OVERALL, Limit(address.chat, 10, 60))

    async def send(self, part: Part) -> Receipt:
        chat = part.user if part.audience == "direct" else part.address.chat
        try:
            mark = "" if part.unsure_since is None else REPEAT_MARK
            if not (file := part.file):
                return Receipt(await self._send_text(part, chat, mark), chat)
            kind, media = await self._media(file, mark)
            uploaded = Attachment(file.name, file.media_type, len(file.data), media["id"])
            return Receipt(await self._post(part, chat, kind, media), chat, attachment=uploaded)
        except Held:
            await self._windows.invite(chat)
            raise

    async def acknowledge(self, message: Message) -> bool:
        await self._api.post({"status": "read", "message_id": message.id, "typing_indicator": {"type": "text"}})
        return True

    async def react(self, message: Message) -> None:
        """A reaction is sent as a message, and would take an answer's turn. The read receipt lasts as well."""
        await self.acknowledge(message)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await self._api.download(attachment.ref, max_bytes)

    async def diagnose(self) -> list[Finding]:
        return await doctor.diagnose(self._api, self._settings)

    async def close(self) -> None:
        await self._api.close()

    async def _send_text(self, part: Part, chat: str, mark: str) -> str:
        text = card_text(part.card, WHATSAPP.escape, "*{}*", TEXT_LIMIT) if part.card else part.text
        text = f"{mark}\n{text}" if mark else text
        if part.buttons and units(text) <= BUTTON_TEXT_LIMIT:
            return await self._post(part, chat, "interactive", choices(text, part.buttons))
        if not part.buttons:
            return await self._post(part, chat, "text", {"body": text, "preview_url": False})
        # The text is too long for buttons, so they go in a second message. If that fails, a retry skips the text.
        if part.key not in self._text_already_sent:
            await self._post(part, chat, "text", {"body": text, "preview_url": False})
            self._text_already_sent.add(part.key)
        await self._pacer.wait(self.limits("send", part.address))
        message_id = await self._post(part, chat, "interactive", choices(f"{mark} Choose:".strip(), part.buttons))
        self._text_already_sent.discard(part.key)
        return message_id

    async def _post(self, part: Part, chat: str, kind: str, content: Json) -> str:
        message = {**recipient(chat), "type": kind, kind: content, "biz_opaque_callback_data": part.key}
        # A part sent privately may quote a message from another chat or platform.
        if part.reply_to.startswith("wamid.") and chat == part.address.chat:
            message["context"] = {"message_id": part.reply_to}
        return str((await self._api.post(message))["messages"][0]["id"])

    async def _media(self, file: File, caption: str) -> tuple[str, Json]:
        check_size(len(file.data), DOCUMENT_LIMIT)
        content = {"caption": caption} if caption else {}
        if file.media_type in ("image/png", "image/jpeg") and len(file.data) <= IMAGE_LIMIT:
            return "image", content | {"id": await self._api.upload(file, file.media_type)}
        # The only text type that WhatsApp accepts is text/plain. The file name keeps its extension.
        textual = file.media_type.startswith("text/") or file.media_type.endswith(("json", "/xml", "+xml", "yaml"))
        media_id = await self._api.upload(file, "text/plain" if textual else file.media_type)
        return "document", content | {"id": media_id, "filename": file.name}
