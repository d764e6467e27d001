"""The `[runbooks.NAME]` tables, and the checks that refuse a broken one at start-up."""

import hashlib
import os
import re
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, StringConstraints, model_validator

from agents.config import inline_scripts
from agents.config.secret_values import named_secrets_among, without_rotating_secrets
from router.access import Role
from router.config.settings import SPACES, LocalPath, Name, RoleName, Spaces, Table, VariableName, Words

# `${HOME}` and `{{.Id}}` belong to other programs, and pass through.
PLACEHOLDER = re.compile(r"(?<![{$%])\{(steps\.[\w-]+|[A-Za-z_]\w*)\}(?!\})")
MAX_STEPS = 100

Report = Literal["full", "line", "quiet"]
When = Literal["success", "failure", "always"]


def _reject_string(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('write it as a list, such as ["ls", "-l"]: no shell is there to split it')
    return value


Argv = Annotated[tuple[Annotated[str, StringConstraints(strip_whitespace=False)], ...], BeforeValidator(_reject_string)]


class ParamSettings(Table):
    type: Literal["string", "integer", "boolean"] = Field("string", description="The kind of value.")
    description: str = Field("", description="Shown in the usage line and to teammates.")
    choices: Words = Field((), description="The only values allowed.")
    pattern: re.Pattern[str] | None = Field(None, description="A regular expression that the whole value must match.")
    min: int = Field(0, description="The least integer allowed. A negative one starts with a dash.")
    max: int | None = Field(None, description="The greatest integer allowed.")
    default: StrictBool | str | None = Field(None, description="Without one, the parameter is required.")


class CommandSettings(Table):
    command: Argv = Field((), description="A program and its arguments, run on the host without a shell.")
    cwd: LocalPath | None = Field(None, description="Where it runs. Unset: a new folder for each run.")
    env: dict[VariableName, str] = Field(
        {}, description="Its variables, beside `PATH`, `HOME`, `LANG`, `TZ`, `USER` and `XDG_RUNTIME_DIR`."
    )
    secrets: Words = Field((), description="Variables of the service to pass on to it. They are masked in its output.")
    timeout_seconds: float = Field(1800, gt=0, description="It is stopped after this long.")
    effects: bool = Field(True, description="It changes things, so after a crash a person decides whether it reruns.")

    @property
    def variables(self) -> str:
        """A digest of `env` and `secrets`. Secrets' values are left out, so that they can be rotated."""
        env = [(name, without_rotating_secrets(name, value)) for name, value in self.env.items()]
        return hashlib.sha256(repr((sorted(env), sorted(self.secrets))).encode()).hexdigest()[:16]


class StepSettings(CommandSettings):
    name: Name = Field(description="Later steps read its output as `{steps.NAME}`.")
    agent: str = Field("", description="Instead of a command: work for a teammate.")
    question: str = Field("", description="Instead of a command: a question for a person.")
    approval: str = Field("", description="Instead of a command: something that must be approved.")
    after: Words | None = Field(None, description="The steps it waits for. Unset: the last ordinary step before it.")
    when: When = Field("success", description="Run if all of those succeeded, if any failed, or either way.")
    choices: Words = Field((), max_length=4, description="For a question: answers to offer as buttons.")
    policy: str = Field("", description="For an approval: the `[approvals.NAME]` that says who. Unset: an admin.")
    to: str = Field("", description="For a teammate's step: the name or role that must do it.")
    repo: str = Field("", description="For a teammate's step: the repository to check out.")
    check: str = Field("", description="For a teammate's step: a command that must pass, run in the sandbox.")

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if sum(map(bool, (self.command, self.agent, self.question, self.approval))) != 1:
            raise ValueError(f"step {self.name} needs exactly one of command, agent, question and approval")
        own_keys = {
            "command": set(CommandSettings.model_fields),
            "agent": {"agent", "to", "repo", "check"},
            "question": {"question", "choices"},
            "approval": {"approval", "policy"},
        }[self.kind]
        if stray := self.model_fields_set - own_keys - {"name", "after", "when"}:
            raise ValueError(f"step {self.name}: {', '.join(sorted(stray))} cannot go with {self.kind}")
        return self

    @property
    def kind(self) -> Literal["command", "agent", "question", "approval"]:
        if self.command:
            return "command"
        if self.agent:
            return "agent"
        return "question" if self.question else "approval"

    @property
    def text(self) -> str:
        return self.agent or self.question or self.approval


class RunbookSettings(CommandSettings):
    description: str = Field("", description="Shown by `/run` and to teammates.")
    params: dict[VariableName, ParamSettings] = Field({}, description="Its parameters, each used as `{NAME}`.")
    steps: tuple[StepSettings, ...] = Field((), max_length=MAX_STEPS, description="Instead of one command.")
    role: RoleName = Field("member", description="The least role that may start it. Webhooks are viewers.")
    approval: bool = Field(False, description="An admin approves each run, unless an `[approvals]` table names it.")
    one_at_a_time: bool = Field(False, description="Refuse a run while another is unfinished.")
    spaces: Spaces | None = Field(None, description=SPACES)
    report: Report = Field("full", description="On success: a card and the output, one line, or nothing.")

    @property
    def least_role(self) -> Role:
        return Role[self.role]

    @property
    def needs(self) -> dict[str, tuple[str, ...]]:
        """Each step's name, with the steps that it waits for."""
        needs: dict[str, tuple[str, ...]] = {}
        last_ordinary: tuple[str, ...] = ()
        handlers: list[StepSettings] = []  # The "failure" and "always" steps since the last ordinary step.
        for step in self.steps:
            # An ordinary step must not wait for a "failure" step, or it would be skipped when all goes well.
            # It waits for the last ordinary step too, so that a successful "always" step cannot hide a failure.
            also = {"success": ("always",), "failure": (), "always": ("failure", "always")}[step.when]
            implied = (*last_ordinary, *(other.name for other in handlers if other.when in also))
            needs[step.name] = implied if step.after is None else step.after
            if step.when == "success":
                last_ordinary, handlers = (step.name,), []
            else:
                handlers.append(step)
        return needs

    @property
    def has_effects(self) -> bool:
        commands = map(self.command_of, ["", *(step.name for step in self.steps)])
        return any(command and command.effects for command in commands)

    @property
    def secrets_in_env(self) -> list[str]:
        """Without those that are also a word of a command, which the chat is shown anyway."""
        commands = (self, *self.steps)
        shown = {word for each in commands for word in each.command}
        return [value for each in commands for value in named_secrets_among(each.env) if value not in shown]

    @property
    def secret_values(self) -> dict[str, str]:
        """The variables that any of its commands is given, and that are set."""
        names = (name for command in (self, *self.steps) for name in command.secrets)
        return {name: value for name in names if (value := os.environ.get(name, "").strip())}

    def approvals_before(self, step_name: str) -> list[StepSettings]:
        earlier = self._earlier_steps().get(step_name, set())
        return [step for step in self.steps if step.approval and step.name in earlier]

    def command_of(self, step_name: str) -> CommandSettings | None:
        """A step's command settings, with the runbook's own as their defaults."""
        step = next((step for step in self.steps if step.name == step_name and step.command), None)
        if step is None:
            return None if step_name or not self.command else self
        own = {key: getattr(step, key) for key in step.model_fields_set & set(CommandSettings.model_fields)}
        return self.model_copy(update=own | {"env": self.env | step.env, "secrets": self.secrets + step.secrets})

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        if bool(self.command) == bool(self.steps):
            raise ValueError("give it either a command or steps")
        self._check_placeholders("the command", self.command, "", set())
        earlier = self._earlier_steps()
        for step in self.steps:
            if step.when != "success" and not earlier[step.name]:
                raise ValueError(f'step {step.name} has when = "{step.when}" but waits for no step')
            self._check_placeholders(f"step {step.name}", step.command, step.text, earlier[step.name])
        return self

    def _earlier_steps(self) -> dict[str, set[str]]:
        needs, names = self.needs, [step.name for step in self.steps]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two steps are named {name}")
            if unknown := [other for other in needs[name] if other not in needs]:
                raise ValueError(f"step {name} waits for {unknown[0]}, but there is no such step")
        earlier: dict[str, set[str]] = {}
        try:
            for name in TopologicalSorter(needs).static_order():
                earlier[name] = set(needs[name]).union(*(earlier[other] for other in needs[name]))
        except CycleError as error:
            raise ValueError(f"its steps wait for each other: {' → '.join(error.args[1])}") from None
        return earlier

    def _check_placeholders(self, where: str, argv: tuple[str, ...], text: str, earlier: set[str]) -> None:
        for name in PLACEHOLDER.findall(" ".join((*argv, text))):
            if name.startswith("steps.") and name.removeprefix("steps.") not in earlier:
                raise ValueError(f"{where} uses {{{name}}}, but no such step comes before it")
            if not name.startswith("steps.") and name not in self.params:
                raise ValueError(f"{where} uses {{{name}}}, but there is no parameter {name}")
        if argv and PLACEHOLDER.search(argv[0]):
            raise ValueError(f"{where} takes its program from a parameter; only arguments may vary")
        if any(map(PLACEHOLDER.search, inline_scripts.inline(argv))):
            raise ValueError(
                f"{where} puts a value inside a script, where it would run as code; pass it as an argument, "
                'as in ["sh", "-c", "echo \\"$1\\"", "sh", "{name}"]'
            )
        for name in PLACEHOLDER.findall(" ".join(inline_scripts.for_a_remote_shell(argv))):
            param = self.params.get(name)
            if not (param and (param.type != "string" or param.choices or param.pattern)):
                raise ValueError(
                    f"{where} gives {{{name}}} to ssh, whose far end runs its arguments in a shell; "
                    "use a parameter that has `choices` or a `pattern`"
                )


@cache
def built_in_runbooks() -> dict[str, RunbookSettings]:
    """These have no command: crewline itself carries them out."""
    report = {
        "days": ParamSettings(type="integer", min=1, max=366, default="7", description="Whole days before today."),
        "scope": ParamSettings(choices=("here", "all"), default="here", description="This space, or for admins, all."),
    }
    return {
        "health": RunbookSettings.model_construct(
            description="The disk, memory and load of the host that crewline runs on."
        ),
        "cost_report": RunbookSettings.model_construct(
            description="Model spend, with a CSV and a chart.", params=report
        ),
    }
