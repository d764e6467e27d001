"""One lasting id for each person, who is also their chat."""

import re

from bot.config.platforms import WhatsAppSettings
from bot.platforms.whatsapp.api import Json
from router.platform import Inlet

PHONE = re.compile(r"\+?[\d\s().\-\u2010-\u2015]+")
# Phones wrap a copied number in marks that set its direction.
INVISIBLE = re.compile(r"[\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def bare(person: str) -> str:
    """A phone number, however it is typed, as WhatsApp writes it. A user id, such as `US.1349`, is left alone."""
    person = INVISIBLE.sub("", person)
    return re.sub(r"\D", "", person.replace("(0)", "")).removeprefix("00") if PHONE.fullmatch(person) else person


def recipient(person: str) -> Json:
    # A user id given as `to` is taken for a phone number, and the message is dropped after a 200.
    person = bare(person)
    return {"recipient_type": "individual", "to" if person.isdecimal() else "recipient": person}


class People:
    def __init__(self, settings: WhatsAppSettings) -> None:
        listed = (*settings.allow_chats, *settings.viewers, *settings.allow, *settings.admins)
        self._listed = {bare(entry): entry for entry in listed}

    async def identify(self, inlet: Inlet, phone: str, user_id: str) -> str:
        """The person as the config writes them, or else as we first knew them, by number if possible.

        A payload can lack the number, so the user id is tied to the answer.
        """
        key = f"whatsapp:person:{user_id}"
        known = (await inlet.recall(key) if user_id else None) or ""
        listed = (self._listed[name] for name in (user_id, phone, known) if name in self._listed)
        person = next(listed, known or phone or user_id)
        if user_id and bare(person) != known:
            await inlet.remember(key, bare(person))
        return person
