"""Parsing WhatsApp's webhook events into messages."""

import mimetypes

from bot.platforms.incoming import more_after
from router.http.client import Json
from router.messages.types import Address, Attachment, Message, Quote, Sender, Source

MEDIA = ("document", "image", "video", "audio")
# These need no answer. An edit is not run again, as on the other platforms.
IGNORED = ("reaction", "edit", "revoke", "system", "order", "request_welcome")


def contact_of(value: Json, phone: str, user_id: str) -> tuple[str, str, str]:
    """A person's phone number, user id and name. An event may give only one of the first two."""
    for contact in value.get("contacts", ()):
        if (phone and contact.get("wa_id") == phone) or (user_id and contact.get("user_id") == user_id):
            name = contact.get("profile", {}).get("name", "")
            return str(phone or contact.get("wa_id", "")), str(user_id or contact.get("user_id", "")), str(name)
    if not (phone or user_id):
        raise ValueError("it names no person")
    return str(phone), str(user_id), ""


def parse_message(raw: Json, account: str, sender: Sender) -> Message | None:
    """None for one that is not for us. A malformed one raises one of `PARSE_ERRORS`."""
    kind, context = raw["type"], raw.get("context", {})
    if kind in IGNORED or "group_id" in raw:
        return None
    source: Source = "message"
    attachments: tuple[Attachment, ...] = ()
    if kind == "text":
        text = raw["text"]["body"]
    elif kind in MEDIA:
        media = raw[kind]
        media_type = media["mime_type"].partition(";")[0]
        name = media.get("filename") or f"{kind}-{media['id']}{mimetypes.guess_extension(media_type) or ''}"
        text, attachments = media.get("caption", ""), (Attachment(str(name), media_type, 0, str(media["id"])),)
    elif kind == "interactive":
        chosen = raw[kind][raw[kind]["type"]]
        source, text = ("button", chosen["id"]) if chosen["id"].startswith("/") else ("message", chosen["title"])
    elif kind == "button":  # On a template, whose buttons are the operator's and carry no command.
        text = raw["button"]["text"]
    elif kind == "location":
        location = raw["location"]
        details = [str(location[key]) for key in ("latitude", "longitude", "name", "address") if key in location]
        text = f"Location: {', '.join(details)}"
    elif kind == "contacts":
        text = "\n".join(map(_contact_card, raw["contacts"]))
    elif kind == "sticker":
        text = "[sticker]"
    elif kind == "unsupported":
        text = f"[{raw.get(kind, {}).get('type', 'something')}, which WhatsApp does not pass on to bots]"
    else:
        raise ValueError(f"a message of type {kind!r} has nothing that we can read")
    text, quotes = text.strip(), tuple[Quote, ...]()
    if context.get("forwarded") or context.get("frequently_forwarded"):
        # A forwarded command was not written by the sender, so it is only text.
        text, quotes = "", (Quote.of(text, attachments, "", "forward"),)
    return Message(
        str(raw["id"]),
        Address("whatsapp", account, sender.id),
        sender,
        float(raw["timestamp"]),
        text,
        attachments,
        source,
        direct=True,
        reply_to=str(context.get("id", "")),
        quotes=quotes,
        # Files or forwards that are sent together come one by one.
        more="items" if quotes or kind in ("document", "image", "video") else more_after(text),
    )


def _contact_card(contact: Json) -> str:
    phones = [phone["phone"] for phone in contact.get("phones", ())]
    return f"Contact: {', '.join([contact['name']['formatted_name'], *phones])}"
