"""Links that open a message in its chat."""

import re

from router.messages.origin import Origin
from router.messages.types import Address

_SLACK_ID = re.compile(r"\d+\.\d+")
_TELEGRAM_SUPERGROUP = re.compile(r"-100(\d{10,})")


def link_to_origin(origin: Origin) -> str:
    """The message that asked for the work. A slash command leaves none, so there `Entry.link` of its card is better."""
    return link_to(origin.address, origin.message_id)


def link_to(address: Address, message_id: str = "") -> str:
    """Without a message, the thread or the chat. Empty where there are no links, as in WhatsApp or a Telegram DM."""
    match address.platform:
        case "slack":
            return _slack(address, message_id if _SLACK_ID.fullmatch(message_id) else address.thread)
        case "discord" if address.site:
            return _discord(address, message_id or address.thread)
        case "telegram":
            return _telegram(address, message_id)
    return ""


def _slack(address: Address, ts: str) -> str:
    chat = f"https://{address.site or 'slack.com'}/archives/{address.chat}"
    thread = f"?thread_ts={address.thread}" if address.thread not in ("", ts) else ""
    return f"{chat}/p{ts.replace('.', '')}{thread}" if ts else chat


def _discord(address: Address, message_id: str) -> str:
    # A thread has the id of its first message, which is in the parent channel.
    channel = address.chat if address.thread in ("", message_id) else address.thread
    return f"https://discord.com/channels/{address.site}/{channel}/{message_id}".rstrip("/")


def _telegram(address: Address, message_id: str) -> str:
    # Only supergroups have links. The adapter marks some ids with a prefix, and a button press with a suffix.
    group, number = _TELEGRAM_SUPERGROUP.fullmatch(address.site or address.chat), re.search(r"\d+", message_id)
    path = "/".join(filter(None, (address.thread, number and number[0])))
    return f"https://t.me/c/{group[1]}/{path}" if group and path else ""
