"""One lasting id for each person, who is also their chat."""

from bot.config.platforms import WhatsAppSettings
from bot.platforms.whatsapp.api import Json
from router.platform import Inlet


def recipient(person: str) -> Json:
    # A user id given as `to` is taken for a phone number, and the message is dropped after a 200.
    return {"recipient_type": "individual", "to" if person.isdecimal() else "recipient": person}


class People:
    def __init__(self, settings: WhatsAppSettings) -> None:
        listed = (*settings.allow_chats, *settings.viewers, *settings.allow, *settings.admins)
        self._listed = set(listed)

    async def identify(self, inlet: Inlet, phone: str, user_id: str) -> str:
        """The person by the id that the config lists, or else as we first knew them, by number if possible.

        A payload can lack the number, so the user id is tied to the answer.
        """
        key = f"whatsapp:person:{user_id}"
        known = (await inlet.recall(key) if user_id else None) or ""
        listed = (name for name in (user_id, phone, known) if name in self._listed)
        person = next(listed, known or phone or user_id)
        if user_id and person != known:
            await inlet.remember(key, person)
        return person
