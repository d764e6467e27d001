"""Calls to the Graph API, and what their failures mean."""

from urllib.parse import quote

import aiohttp
import orjson

from bot.config.platforms import WhatsAppSettings
from router.failures import Misconfigured
from router.http.client import Json, check_size, fetch, json_payload, new_session, printable_name, read_capped
from router.messages import File
from router.platforms.protocol import Forbidden, Held, NotSent, Rejected, SendError, Throttled, UnknownOutcome

BAD_TOKEN = {0, 3, 10, 190, *range(200, 300), 131005}
"""An expired token, or one that lacks a permission."""
WINDOW_CLOSED = 131047
TOO_FAST_FOR_ONE_PERSON = 131056
TOO_FAST = {4, 80007, 130429, 131048}
TEMPORARY = {1, 2, 131000, 131016, 131057, 133004}
UNREACHABLE = {130472, 131021, 131026, 131030, 131050}


def translate_error(error: Json) -> SendError:
    """The router's error for a Graph error object, from an answer or from a status webhook."""
    code = error.get("code")
    detail = error.get("error_data", {}).get("details") or error.get("message") or "no reason given"
    text = f"{detail} (WhatsApp error {code})"
    if code == WINDOW_CLOSED:
        return Held("more than 24 hours have passed since the person last wrote")
    # Meta gives no time to wait. One person may be sent a message every 6 s.
    if code == TOO_FAST_FOR_ONE_PERSON:
        return Throttled(6)
    if code in TOO_FAST:
        return Throttled(10, everywhere=True)
    return (NotSent if code in TEMPORARY else Forbidden if code in UNREACHABLE else Rejected)(text)


class Api:
    def __init__(self, settings: WhatsAppSettings) -> None:
        self._url, self._number = settings.api_url.rstrip("/"), quote(settings.phone_number_id, safe="")
        self._token = settings.token.get_secret_value()
        self._headers = {"Authorization": f"Bearer {self._token}"}
        self._session = new_session()

    async def number(self) -> Json:
        """Describe the business number, which also checks the token and the number's id."""
        try:
            return await self._call("GET", self._number)
        except Rejected as error:
            raise Misconfigured(
                f"WhatsApp does not know whatsapp.phone_number_id: {error}. "
                "Copy the phone number ID, not the number, from the app's API Setup page."
            ) from None

    async def post(self, message: Json) -> Json:
        body = json_payload({"messaging_product": "whatsapp", **message})
        return await self._call("POST", f"{self._number}/messages", body)

    async def upload(self, file: File, media_type: str) -> str:
        form = aiohttp.FormData({"messaging_product": "whatsapp", "type": media_type}, quote_fields=False)
        form.add_field("file", file.data, filename=printable_name(file.name), content_type=media_type)
        try:
            return str((await self._call("POST", f"{self._number}/media", form))["id"])
        except UnknownOutcome as error:
            raise NotSent(f"the upload failed: {error}") from None  # No one sees an upload by itself.

    async def download(self, media_id: str, max_bytes: int) -> bytes:
        media = await self._call("GET", quote(media_id, safe=""))  # Its URL lasts 5 minutes, so it is not kept.
        check_size(int(media.get("file_size", 0)), max_bytes)
        return await read_capped(self._session, media["url"], max_bytes, self._headers)

    async def close(self) -> None:
        await self._session.close()

    async def _call(self, method: str, path: str, data: aiohttp.Payload | aiohttp.FormData | None = None) -> Json:
        response, payload = await fetch(self._session, method, f"{self._url}/{path}", data=data, headers=self._headers)
        status = response.status
        try:
            # "Malformed access token" errors repeat the token.
            body: Json = orjson.loads(payload if status == 200 else payload.replace(self._token.encode(), b"<token>"))
        except ValueError:
            body = {}
        if status == 200 and body:
            return body
        problem = body.get("error") or {"message": f"HTTP {status}"}
        if status == 401 or problem.get("code") in BAD_TOKEN:
            raise Misconfigured(
                f"WhatsApp rejected whatsapp.token (WHATSAPP_TOKEN): {problem.get('message')}. "
                "Use a system user's token with the whatsapp_business_messaging permission."
            )
        failure = translate_error(problem)
        if isinstance(failure, Rejected | NotSent):
            if status == 429:
                raise Throttled(10, everywhere=True)
            if not 400 <= status < 500:
                raise UnknownOutcome(str(failure))
        raise failure
