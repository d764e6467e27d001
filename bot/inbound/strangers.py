"""What someone with no access is told."""

from bot.inbound.rate_limiter import WindowCounter
from router.access import people
from router.markdown.quoting import code
from router.messages import Message, Origin
from router.store import Tx

REPLIES_AN_HOUR = 5


class StrangerReplies:
    def __init__(self) -> None:
        self._sent = WindowCounter(3600)

    async def text_for(self, tx: Tx, message: Message, origin: Origin, *, guessed: bool) -> str:
        """What to tell a stranger, if anything. `guessed`: they sent `/pair` with a code that is not theirs to use."""
        may_pair = message.direct and not message.sender.outsider
        if may_pair and not guessed and (given := await people.pairing_code(tx, origin)):
            return f"I only work for people I know. Ask an admin to send me {code(f'/pair {given}')} within a day."
        # A command or a press left unanswered shows as a fault of the bot.
        if not (message.respond or (may_pair and guessed)):
            return ""
        if self._sent.add(origin.person, message.time)[0] > REPLIES_AN_HOUR:
            return ""
        if guessed:
            return people.NOT_THE_FIRST_CODE
        how = "" if message.sender.outsider else " Send me a DM to get a pairing code."
        return f"You do not have access.{how}"
