"""One agent at work under one claim. The loop drives it, and `LeadRun` and `TeammateRun` implement it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from agents.board import NewRequest
from agents.model.client import OnText
from agents.model.ledger import Cap, Payer
from agents.model.transcript import Prompt, Transcript
from agents.team.pauses import WorkPause
from agents.team.reloads import Reconfigured
from agents.tools.tool import Caller, Tool
from agents.tools.workplace import OUTPUT_CHARACTERS
from router.access.access import SOME_MEMBER, Role
from router.failures import LeaseLost
from router.store import Json, Tx
from router.text import clipped


class Run(ABC):
    caller: Caller
    transcript: Transcript
    tools: Mapping[str, Tool]
    prompt: Prompt
    model: str
    payer: Payer
    config_version: int

    @property
    def on_text(self) -> OnText | None:
        """Is told of an answer's text as it comes."""
        return None

    def transaction(self) -> Tx:
        return self.caller.transaction()

    def check_config(self) -> None:
        """Call between steps, so that a right which a reload has withdrawn is not used again."""
        if self.config_version != self.caller.services.config_version:
            raise Reconfigured

    @abstractmethod
    async def fence(self, tx: Tx) -> None:
        """Raise `LeaseLost` unless the claim stands, and bring `caller` up to date. Starts every transaction."""

    def withhold_admin_rights(self) -> None:
        """Limit a run that has read a member's words to a member's rights. Work that it posts inherits the limit."""
        caller = self.caller
        if caller.role is Role.admin:
            caller.actors, caller.role = [*caller.actors, SOME_MEMBER], Role.member

    async def still_holds(self, tx: Tx) -> bool:
        try:
            await self.fence(tx)
        except LeaseLost:
            return False
        return True

    @abstractmethod
    async def gather(self) -> None:
        """Do the slow part of `news`, such as fetching files, outside a transaction."""

    @abstractmethod
    async def news(self, tx: Tx) -> list[Json]:
        """Input that is not in the transcript yet. It is marked as read, so the caller must append it."""

    @abstractmethod
    async def restate(self, tx: Tx) -> list[Json]:
        """Move to a new, empty transcript. Returns who the agent is and what it is doing, to begin it with."""

    @abstractmethod
    async def finish(self, tx: Tx, answer: str) -> bool:
        """Deliver the answer and end the run, unless it must be checked first or more input has come."""

    async def ends_after_calls(self, tx: Tx) -> bool:
        """Every call of the last reply has its result. True if that has ended the run."""
        return False

    async def verify(self, answer: str) -> bool:
        """Check an answer that `finish` left, and deliver it or send the agent back to work. True ends the run."""
        return False

    @abstractmethod
    async def fail(self, tx: Tx, reason: str, *, final: bool, spoiled: bool = False) -> None:
        """End the run. `final`: another attempt would fail the same way. `spoiled`: the API refuses its transcript."""

    @abstractmethod
    async def wait(self, tx: Tx, new_request: NewRequest) -> None: ...

    @abstractmethod
    async def capped(self, tx: Tx, cap: Cap) -> None: ...

    @abstractmethod
    async def suspend(self, tx: Tx, outage: WorkPause) -> None:
        """Give the work back until the model works again, using no attempt."""

    @property
    @abstractmethod
    def interruptions(self) -> int:
        """The crashes and cut answers since its last progress."""

    @abstractmethod
    async def interrupted(self, tx: Tx, reason: str) -> bool:
        """Count a paid call that gave no usable answer. True if there were too many, and the run has ended."""

    @abstractmethod
    async def made_progress(self, tx: Tx) -> bool:
        """A tool has run to its end. True if the run must stop here."""

    async def starting(self, tx: Tx, call: Json, acting: bool) -> None:  # noqa: B027
        """Called before a tool that runs outside a transaction. `acting`: it changes something outside the sandbox."""

    async def shortened(self, output: str, call_id: str) -> str:
        return clipped(output, OUTPUT_CHARACTERS)
