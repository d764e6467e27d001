"""Where a piece of work came from. Follow-up work inherits the origin, so no model chooses where a reply goes."""

from dataclasses import dataclass
from typing import Any

from router.messages.types import Address, Reply

OPERATOR = "terminal:operator"
"""Whoever can run the command line or holds the dashboard's token."""
PRIVATE_THREAD = ", private thread "
"""Joins a chat's space and a thread's id into the name of that thread's own space."""


@dataclass(frozen=True, slots=True)
class Origin:
    address: Address
    space: str
    person: str
    """The requester: a name from `[people]`, or else `platform:id`."""
    user: str = ""
    """Their id on this platform, if they have one."""
    name: str = ""
    private: bool = False
    """No one else reads this space, so a reply may show everything that the person may see."""
    message_id: str = ""
    in_thread: bool = False
    trace: int = 0
    """The id of the inbox row that started the work. Logs and outbox rows carry it."""
    asked_at: float = 0.0
    """When the work was requested or fell due. Work requested before a restore may have been done already."""
    chat_name: str = ""
    """Such as `#ops`. Empty for a DM, or if the platform does not say. The chat's members choose it."""

    @property
    def configured_space(self) -> str:
        """The space whose settings apply. A private thread has its chat's."""
        return self.space.partition(PRIVATE_THREAD)[0]

    @property
    def label(self) -> str:
        return self.name or self.person

    def reply(self, text: str = "", **fields: Any) -> Reply:
        # In a group without a thread of its own, the quote shows which message is being answered.
        quote = "" if self.private or self.in_thread or self.address.thread == self.message_id else self.message_id
        fields.setdefault("user", self.user)
        return Reply(self.address, text, reply_to=quote, **fields)


def operator_at(platform: str) -> Origin:
    """The operator, speaking through the command line, the dashboard or the API."""
    return Origin(Address(platform, "", "local"), "terminal:local", OPERATOR, name="operator", private=True)


def nowhere(space: str = "", person: str = "") -> Origin:
    """Stands in for an origin that cannot be read. Nothing is sent to it."""
    return Origin(Address("cli", "", "local"), space, person)
