"""The types that carry messages in and replies out."""

from router.messages.origin import OPERATOR, Origin
from router.messages.types import Address, Attachment, Button, Card, Departure, File, Message, Reply, Sender

__all__ = [
    "OPERATOR",
    "Address",
    "Attachment",
    "Button",
    "Card",
    "Departure",
    "File",
    "Message",
    "Origin",
    "Reply",
    "Sender",
]
