"""What a tool is, and what it is told about its call."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError

from agents.board import NewRequest, Request, Task, handover
from agents.board.permissions import LEAST_ROLE, Principal, Right
from agents.board.posting import Poster
from agents.board.task import held, is_webhook
from agents.config.settings import matches
from agents.model.transcript import Transcript
from agents.services import Services
from agents.team.roster import Teammate
from agents.tools.workplace import Workplace
from router.access import Role
from router.failures import Refused
from router.inbox import InboxMessage
from router.messages import Origin
from router.store import Json, Tx
from router.text import tag

KEPT_KEYWORDS = ("type", "description", "enum", "required", "default", "maximum", "maxLength", "maxItems")
REASON = {
    "type": "string",
    "description": "For the person who may have to approve this: what you found, and why this is the right step.",
}


@dataclass(slots=True)
class Caller:
    """The agent behind a call, and on whose authority it acts. It is refreshed whenever the run checks its claim."""

    services: Services
    name: str
    origin: Origin
    actors: Sequence[str]
    conversation: str
    role: Role = Role.stranger
    """The lowest among the actors."""
    hops: int = 0
    payer: int | None = None
    root_id: int | None = None
    """The first task of the request that it serves, whose budget all that it posts will share."""
    key: str = ""
    """Identifies the current call. It is the same when the call is resumed."""
    reason: str = ""
    """Why the agent makes the call under way, in its own words."""
    approved: Request | None = None
    """The approval that the call under way was given."""
    message: InboxMessage | None = None
    """What the lead is answering."""
    transcript: Transcript | None = None
    """The lead's conversation."""
    task: Task | None = None
    teammate: Teammate | None = None
    own_workplace: Workplace | None = None

    def transaction(self) -> Tx:
        return self.services.db.transaction(self.origin.space)

    async def show_progress(self, step: str) -> None:
        """Show on the task's card what it is doing. Call this outside a transaction."""
        async with self.transaction() as tx:
            await handover.show_progress(tx, await held(tx, self.own_task), step)

    @property
    def principal(self) -> Principal:
        return Principal(self.origin, self.role)

    def is_given(self, name: str) -> bool:
        """Whether the config gives this agent that built-in tool. Its rights may still keep it from using it."""
        wanted = self.services.settings.tools_of(self.teammate.settings) if self.teammate else ("default",)
        return "default" in wanted or matches(name, wanted)

    def may_call(self, name: str) -> bool:
        """Whether the config gives this agent that runbook or MCP tool."""
        settings = self.services.settings
        return matches(name, settings.tools_of(self.teammate.settings) if self.teammate else settings.team.lead_tools)

    @property
    def acts_for_a_webhook(self) -> bool:
        """Then anyone may have written some of its input, whatever its role."""
        return any(map(is_webhook, self.actors))

    @property
    def poster(self) -> Poster:
        schedule_id = self.task.schedule_id if self.task else None
        return Poster(self.origin, self.actors, self.conversation, schedule_id, root_id=self.root_id)

    @property
    def own_task(self) -> Task:
        assert self.task, "a teammate's tool was given to the lead"
        return self.task

    @property
    def workplace(self) -> Workplace:
        assert self.own_workplace, "a teammate's tool was given to the lead"
        return self.own_workplace


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    is_error: bool = False
    blocks: Sequence[Json] = ()
    """Images or documents that go with the text."""
    then: Callable[[Tx], Awaitable[object]] | None = None
    """Runs in the transaction that saves the result."""
    ends_run: bool = False
    paged: bool = False
    """The tool has kept its text to a size and says how to get the rest, so the text is not shortened."""
    waits_for: NewRequest | None = None
    """Set instead of a result. The tool's changes commit, and it is called again once the request is decided."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


@dataclass(frozen=True, eq=False)
class Tool:
    """Has one of two bodies. `transact` changes only the database, and commits with its result, so it runs exactly
    once. `act` reaches outside; if a crash interrupts it, the model is told, and it is not run again unless it is
    `harmless`."""

    name: str
    description: str
    arguments: type[Arguments] | Json
    """A pydantic model that validates the arguments, or the JSON Schema of a tool that validates its own."""
    role: Role
    transact: Callable[[Caller, Tx, Any], Awaitable[str | Result]] | None = None
    act: Callable[[Caller, Any], Awaitable[str | Result]] | None = None
    harmless: bool = False
    approval: Callable[[Caller, Any], Awaitable[NewRequest | None]] | None = field(default=None, kw_only=True)
    """For a tool that decides itself whether a call needs approval, and what the approver is shown."""

    outside: bool = field(default=False, kw_only=True)
    """It changes something beyond the sandbox, even when no one has to approve it."""
    asks_why: bool = field(default=False, kw_only=True)
    """A call may need an approval, so the model is asked for a `reason`. Any tool accepts one."""

    applies_rules: bool = field(default=False, kw_only=True)
    """It applies the `[approvals]` rule that names it by itself, so the runtime does not ask again."""
    who: Literal["lead", "teammates", "both"] = field(default="teammates", kw_only=True)
    ends_turn: bool = field(default=False, kw_only=True)
    """It posts the reply itself, such as a task's card or a file, which ends the lead's turn."""
    only_confirms: bool = field(default=False, kw_only=True)
    """Its result says only that it worked, so the lead's turn can end without reading it."""
    offered: Callable[[Caller], bool] = field(default=lambda _: True, kw_only=True)
    """Whether it can work for this agent, in this space and with these rights."""

    @cached_property
    def _schema(self) -> Json:
        if isinstance(self.arguments, dict):
            return self.arguments
        return dict(_trim_schema(self.arguments.model_json_schema()))

    @cached_property
    def definition(self) -> Json:
        schema = self._schema
        if self.asks_why:
            schema = schema | {"properties": {"reason": REASON} | schema.get("properties", {})}
        return {"name": self.name, "description": self.description, "input_schema": schema}

    def check_role(self, role: Role) -> None:
        if role < self.role:
            raise Refused(f"{self.name} needs the rights of {self.role.phrase}; this work has those of {role.phrase}.")

    def own_arguments(self, given: Json) -> Json:
        """The arguments without `reason`, unless the tool itself takes one."""
        known = self._schema.get("properties", {})
        return {name: value for name, value in given.items() if name != "reason" or name in known}

    def parse(self, given: Json) -> Any:
        try:
            return given if isinstance(self.arguments, dict) else self.arguments.model_validate(given)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5]]
            raise Refused(f"Bad arguments. {'; '.join(faults)}") from None


def tool(right: Right, **options: Any) -> Callable[[Callable[..., Awaitable[str | Result]]], Tool]:
    """Make a tool of a function `(caller, tx, args)` or `(caller, args)`. Its docstring is what the model reads."""

    def make(function: Callable[..., Awaitable[str | Result]]) -> Tool:
        hints = get_type_hints(function)
        description = " ".join((inspect.getdoc(function) or "").split())
        body: dict[str, Any] = {"transact" if "tx" in hints else "act": function}
        return Tool(function.__name__, description, hints["args"], LEAST_ROLE[right], **(options | body))

    return make


def fact(about: str, *lines: str) -> str:
    """A block of an agent's facts. When one of its lines changes, the agent is sent this block again, and no other."""
    return tag("crewline", "\n".join(lines), about=about)


def _trim_schema(schema: Any, definitions: Json | None = None) -> Any:
    """Drop the parts of pydantic's schema that the model does not need, since every request carries the schema."""
    if not isinstance(schema, dict):
        return schema
    definitions = schema.get("$defs", definitions or {})
    if reference := schema.get("$ref"):
        return _trim_schema(definitions[reference.rpartition("/")[2]], definitions)
    if (choices := schema.get("anyOf")) and choices[1:] == [{"type": "null"}]:  # An optional argument.
        schema = schema | choices[0]
    trimmed = {key: schema[key] for key in KEPT_KEYWORDS if schema.get(key) not in (None, "", [], {})}
    if "items" in schema:
        trimmed["items"] = _trim_schema(schema["items"], definitions)
    if "properties" in schema:
        trimmed["properties"] = {name: _trim_schema(inner, definitions) for name, inner in schema["properties"].items()}
    return trimmed
