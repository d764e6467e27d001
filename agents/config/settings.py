"""The config tables about the model, the team, money, approvals and schedules."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from platformdirs import user_data_path
from pydantic import AfterValidator, ConfigDict, Field, StrictBool

from agents.config.connections import ConnectionSettings
from agents.config.mcp import McpSettings
from agents.config.model import ModelSettings, PriceSettings
from agents.config.repos import RepoSettings
from agents.config.runbooks import RunbookSettings, built_in_runbooks
from agents.config.sandbox import SandboxSettings
from agents.config.secret_values import secrets_within
from router.config.settings import LocalPath, Name, PlatformId, RoleName, SpaceSettings, Table, Words

Priority = Literal["urgent", "high", "normal", "low"]
APPROVING_ROLES = ("admin", "member")
"""Any other entry among a policy's approvers is a person."""


def zone_named(name: str) -> str:
    """The zone's proper name, however it was capitalised."""
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower().replace(" ", "_"):
                return known
        raise ValueError(f'{name} is not a time zone; use a name such as "Europe/Berlin" or "UTC"') from None


Zone = Annotated[str, AfterValidator(zone_named)]


class BudgetSettings(Table):
    per_task_usd: float = Field(5, ge=0, description="A task that would pass this waits for an admin.")
    per_plan_usd: float = Field(
        15, ge=0, description="The same, for one request's plan and subtasks together. Never below `per_task_usd`."
    )
    per_person_daily_usd: float = Field(25, ge=0, description="The same, for all that one person asks in a day.")
    daily_usd: float = Field(100, ge=0, description="The same, for everyone together.")
    unpriced_tokens_per_usd: int = Field(
        100_000, ge=1, description="For a model with no known price, this many tokens count as a dollar."
    )


class TeamSettings(Table):
    name: str = Field("crewline", description="What the agents call their team.")
    workspace: LocalPath = Field(
        default_factory=lambda: user_data_path("crewline") / "workspace",
        description="Where tasks' folders live. Unset: `workspace` in the user's data folder.",
    )
    max_active: int = Field(
        8, ge=1, description="Model tasks at once on each node; as many runbook steps, and conversations, again."
    )
    tools: Words = Field(("default",), description="The tools of teammates that name none.")
    generalists: bool = Field(False, description="Keep the generalists beside the teammates in `[teammates]`.")
    skills: tuple[LocalPath, ...] = Field((), description="Folders that hold skill folders.")
    lead_tools: Words = Field((), description="Runbooks and read-only MCP tools that the lead may use itself.")
    lead_prompt: str = Field("", description="Added to the lead's instructions.")
    timezone: Zone = Field("UTC", description="For times in commands, and for the day that budgets count.")
    heartbeat_seconds: float = Field(2, gt=0, description="How often each node looks for work unasked.")
    idle_seconds: float = Field(60, gt=0, description="An idle teammate shuts down after this long.")
    max_rounds: int = Field(50, ge=1, description="Model calls in one work phase.")
    max_spawned: int = Field(5, ge=0, description="Teammates that the lead may spawn for one space.")
    remind_hours: float = Field(24, gt=0, description="How often an open question or approval is repeated.")
    expire_days: float = Field(7, gt=0, description="When it is given up.")
    messages_per_minute: int = Field(60, ge=1, description="What one person may send.")


class TeammateSettings(Table):
    role: str = Field("generalist", description="Tasks tagged with it go to this teammate first.")
    tags: Words = Field((), description="So do tasks with these tags.")
    reserved: bool = Field(False, description="It takes only work that names its tag, role or name.")
    prompt: str = Field("", description="Added to its instructions.")
    model: str = Field("", description="Unset: the one in `[model]`.")
    tools: Words | None = Field(
        None, description='Names or globs. `"default"` is the built-in set; add `"runbook_NAME"` or `"mcp_SERVER_*"`.'
    )
    network: bool = Field(False, description="Let its commands reach the network, except this host's loopback.")
    check: str = Field("", description="A command that must pass before its work counts as done.")


class ApprovalSettings(Table):
    tools: Words = Field((), description="Names or globs of the tools that need this approval.")
    runbooks: Words = Field((), description="Names or globs of the runbooks that do.")
    plans_from: int | None = Field(None, ge=1, description="Plans of at least this many tasks do.")
    approvers: Words = Field(("admin",), description='`"admin"`, `"member"`, names from `[people]`, or `"slack:U01"`.')
    people: int = Field(1, ge=1, le=5, description="How many different people must approve.")
    not_requester: bool = Field(False, description="Those who asked for the work, or steered it, cannot approve it.")


class WorkSettings(Table):
    """The keys shared by the tables that post tasks automatically: schedules and webhooks."""

    chat: PlatformId = Field(description='Where it reports, such as `"slack:C0123"` or `"terminal:local"`.')
    thread: str = Field("", description="A thread or topic in that chat.")
    priority: Priority = Field("normal", description="The priority of its tasks.")
    to: str = Field("", description="The name or role that must take them.")
    tag: str = Field("", description="Or the tag that says who should.")
    repo: str = Field("", description="The repository to check out.")

    @property
    def options(self) -> dict[str, str]:
        return {"priority": self.priority, "tag": self.tag, "to": self.to, "repo": self.repo}


class ScheduleSettings(WorkSettings):
    when: str = Field(description='Cron, or a phrase such as `"every weekday 9am"`.')
    timezone: Zone | None = Field(None, description="Unset: the one in `[team]`.")
    task: str = Field("", description="Work for a teammate.")
    runbook: str = Field("", description="Or a runbook to run.")
    params: dict[str, StrictBool | str] = Field({}, description="That runbook's parameters.")
    quiet: bool = Field(False, description="Post only when there is something to report.")
    role: RoleName = Field("member", description="The rights that its work has.")


class CrewSettings(Table):
    """A reload replaces its tables, so read them when they are needed rather than keeping them."""

    model_config = ConfigDict(frozen=False)

    model: ModelSettings = Field(default_factory=ModelSettings)
    team: TeamSettings = Field(default_factory=TeamSettings)
    models: dict[Name, ModelSettings] = Field({})
    teammates: dict[Name, TeammateSettings] = Field({})
    budget: BudgetSettings = Field(default_factory=BudgetSettings)
    prices: dict[str, PriceSettings] = Field({})
    approvals: dict[Name, ApprovalSettings] = Field({})
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    runbooks: dict[Name, RunbookSettings] = Field({})
    schedules: dict[Name, ScheduleSettings] = Field({})
    repos: dict[Name, RepoSettings] = Field({})
    mcp: dict[Name, McpSettings] = Field({})
    connections: dict[Name, ConnectionSettings] = Field({})
    spaces: dict[Name, SpaceSettings] = Field({})

    @property
    def all_runbooks(self) -> dict[str, RunbookSettings]:
        return built_in_runbooks() | self.runbooks

    @property
    def has_generalists(self) -> bool:
        return self.team.generalists or not self.teammates

    def tools_of(self, teammate: TeammateSettings) -> tuple[str, ...]:
        return self.team.tools if teammate.tools is None else teammate.tools

    @property
    def program_secrets(self) -> list[str]:
        """The secrets of all runbooks and MCP servers. They share a host, so one can print another's."""
        of_runbooks = [value for runbook in self.runbooks.values() for value in runbook.secret_values.values()]
        of_runbooks += [value for runbook in self.runbooks.values() for value in runbook.secrets_in_env]
        whole = of_runbooks + [value for server in self.mcp.values() for value in server.secrets]
        return whole + [part for secret in whole for part in secrets_within(secret)]

    def commands_on(self, platform: str) -> str:
        """How commands are typed there."""
        return "`crewline post TEXT` and `crewline help`" if platform == "cli" else "`/task TEXT` and `/help`"

    def approval_of_tool(self, name: str) -> ApprovalSettings | None:
        return next((rule for rule in self.approvals.values() if matches(name, rule.tools)), None)

    def approval_of_runbook(self, name: str) -> ApprovalSettings | None:
        named = (rule for rule in self.approvals.values() if matches(name, rule.runbooks))
        if rule := next(named, None) or self.approval_of_tool(f"runbook_{name}"):
            return rule
        return ApprovalSettings() if name in self.runbooks and self.runbooks[name].approval else None

    def approval_of_plan(self, size: int) -> ApprovalSettings | None:
        reached = [rule for rule in self.approvals.values() if rule.plans_from and size >= rule.plans_from]
        return max(reached, key=lambda rule: rule.plans_from or 0, default=None)


def matches(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
