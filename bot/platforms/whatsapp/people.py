"""One stable id for each person, which is also the id of their chat."""

import re
from itertools import chain

from bot.config.platforms import WhatsAppSettings
from router.http.client import Json
from router.platforms.protocol import Inlet


def recipient(person: str) -> Json:
    # A user id given as `to` is taken for a phone number, and the message is dropped after a 200.
    # A number without its + is read as one in the business's own country.
    return {"recipient_type": "individual"} | ({"to": f"+{person}"} if person.isdecimal() else {"recipient": person})


def _without_mobile_digit(number: str) -> str:
    """In Mexico, Argentina and Brazil, WhatsApp's id for a number can have a digit more or less than is dialled."""
    found = re.fullmatch(r"(52)1(\d{10})|(54)9(\d{10})|(55\d\d)9([6-9]\d{7})", number)
    return "".join(filter(None, found.groups())) if found else number


class People:
    def __init__(self, settings: WhatsAppSettings) -> None:
        self._settings = settings

    async def identify(self, inlet: Inlet, phone: str, user_id: str) -> str:
        """The id that the config lists, else the one used before, else the phone number, else the user id.

        The result is stored under the user id, because a later payload may lack the number.
        """
        key = f"whatsapp:person:{user_id}"
        known = (await inlet.recall(key) if user_id else None) or ""
        settings, dialled = self._settings, _without_mobile_digit(phone)  # A reload changes its lists.
        everyone = {*settings.allow_chats, *settings.viewers, *settings.allow, *settings.admins}
        alike = (person for person in sorted(everyone) if _without_mobile_digit(person) == dialled)
        listed = (name for name in chain((user_id, phone, known), alike) if name in everyone)
        person = next(listed, known or phone or user_id)
        if user_id and person != known:
            await inlet.remember(key, person)
        return person
