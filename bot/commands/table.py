"""The one table of commands. Menus, help, the command line and the reference are all made from it."""

from dataclasses import dataclass

from router.platform import MenuEntry, Option


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    arguments: str
    summary: str
    role: str
    module: str
    """Its handler is the function of the same name in `bot.commands.<module>`."""
    options: tuple[Option, ...] = ()
    in_menu: bool = True

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.arguments}".strip()


def _free(name: str, summary: str) -> tuple[Option, ...]:
    return (Option(name, summary),)


TASK = (Option("task", "The task's number", "task", required=True),)
REQUEST = Option("request", "The request's number", "request", required=True)
TASK_OPTIONS = (
    Option("text", "What to do", required=True),
    Option("priority", "How soon", prefix="p:", choices=("urgent", "high", "normal", "low")),
    Option("tag", "The skill that it needs", prefix="tag:"),
    Option("to", "The teammate or role that must do it", "teammate", prefix="to:"),
    Option("after", "Tasks that it waits for, such as 3,4", "task", prefix="after:"),
    Option("at", "When to start, such as fri 9am", prefix="at:"),
    Option("repo", "The repository to check out", prefix="repo:"),
)
SCHEDULE_OPTIONS = (
    Option("when", "Such as: every weekday 9am", required=True, prefix="at:"),
    Option("text", "What to do, or /run NAME", required=True),
    Option("timezone", "Such as Europe/Berlin", prefix="tz:"),
    Option("quiet", "Post only when there is something to report", prefix="quiet:", choices=("yes", "no")),
)
RUN_OPTIONS = (Option("runbook", "Its name", "runbook"), Option("arguments", "Such as env=staging"))
TEAM_OPTIONS = (Option("action", "For admins", choices=("start", "stop")), Option("teammate", "Whom", "teammate"))
SCHEDULES_OPTIONS = (
    Option("action", "What to do with one", choices=("pause", "resume", "run", "delete")),
    Option("schedule", "Its number", "schedule"),
)

COMMANDS = {
    command.name: command
    for command in (
        Command(
            "task",
            '[p:high] [tag:db] [to:ada] [after:3,4] [at:"fri 9am"] [repo:api] TEXT',
            "Post a task",
            "member",
            "tasks",
            TASK_OPTIONS,
        ),
        Command(
            "tasks",
            "[open|done|STATE] [mine] [tag:db] [WORDS] [page:2]",
            "List the board",
            "viewer",
            "tasks",
            _free("filter", "Such as: open mine"),
        ),
        Command("show", "N", "Show a task and its result", "viewer", "tasks", TASK),
        Command("cancel", "N", "Cancel a task", "member", "tasks", TASK),
        Command("retry", "N", "Start a failed or cancelled task again", "member", "tasks", TASK),
        Command("run", "[NAME [ARGS]]", "Run a runbook, or list them", "member", "runbooks", RUN_OPTIONS),
        Command(
            "schedule",
            "[tz:ZONE] [quiet:yes] WHEN TEXT",
            "Post a task or runbook later, or regularly",
            "member",
            "schedules",
            SCHEDULE_OPTIONS,
        ),
        Command(
            "schedules",
            "[N] [pause|resume|run|delete N] [page:2]",
            "List or change schedules",
            "viewer",
            "schedules",
            SCHEDULES_OPTIONS,
        ),
        Command(
            "answer",
            "N TEXT",
            "Answer a teammate's question",
            "member",
            "requests",
            (REQUEST, Option("text", "Your answer", required=True)),
        ),
        Command("approve", "N", "Approve a request", "member", "requests", (REQUEST,)),
        Command("deny", "N [REASON]", "Deny a request", "member", "requests", (REQUEST, Option("reason", "Why"))),
        Command("inbox", "[page:2]", "Show what waits for you, and the latest messages", "viewer", "requests"),
        Command("team", "[start|stop NAME]", "Show who is doing what", "viewer", "team", TEAM_OPTIONS),
        Command("new", "", "Start this conversation afresh", "member", "team"),
        Command(
            "notes",
            "[add TEXT|delete N]",
            "List or change this space's notes",
            "viewer",
            "team",
            _free("change", "add TEXT, or delete N"),
        ),
        Command(
            "cost",
            "[today|week|month|DAYS]",
            "Show what the model has cost",
            "viewer",
            "money",
            _free("period", "today, week, month or days"),
        ),
        Command(
            "lift",
            "USD [PERSON]",
            "Raise today's cap for the team, or for a person",
            "admin",
            "money",
            _free("amount", "USD [PERSON]"),
        ),
        Command("pause", "", "Stop all work at once", "admin", "operations"),
        Command("resume", "", "Continue after a pause", "admin", "operations"),
        Command("status", "", "Show the health of platforms and the model", "viewer", "operations"),
        Command(
            "outbox",
            "[resend N]",
            "List dead letters, or send one again",
            "admin",
            "operations",
            _free("action", "resend N"),
        ),
        Command("audit", "[page:2]", "Show who asked, approved, ran and cancelled what", "admin", "operations"),
        Command(
            "people",
            "[set PERSON ROLE|remove PERSON]",
            "List people, or change their roles",
            "admin",
            "people",
            _free("change", "set PERSON ROLE, or remove PERSON"),
        ),
        Command(
            "pair",
            "CODE [ROLE]",
            "Let in the person who was given a code",
            "stranger",
            "people",
            (Option("code", "The code, then a role if not member", required=True),),
        ),
        Command("whoami", "", "Show your id, role and space", "viewer", "people"),
        Command("web", "", "Get a private link to the dashboard", "viewer", "web"),
        Command("confirm", "N", "Run a command of yours that arrived late", "viewer", "help", in_menu=False),
        Command("help", "[COMMAND]", "List the commands", "viewer", "help", _free("command", "One to explain")),
    )
}
ALIASES = {"start": "help", "post": "task", "runbook": "run", "runbooks": "run", "board": "tasks", "note": "notes"}
MENU = [MenuEntry(command.name, command.summary, command.options) for command in COMMANDS.values() if command.in_menu]
