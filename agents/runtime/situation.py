"""Who an agent is, where it works, for whom and with which rights."""

from datetime import datetime
from zoneinfo import ZoneInfo

from agents.automation.runbooks.compiling import open_to
from agents.board.notices import NOTHING_TO_REPORT
from agents.board.permissions import may_run
from agents.board.request_text import where
from agents.config.settings import CrewSettings, TeammateSettings
from agents.runtime.team_facts import of_team
from agents.tools.checks import checks_of
from agents.tools.repositories import hands_on
from agents.tools.tool import Caller, fact
from router.messages import Origin
from router.text import dollars, one_line, tag

LATE_FORWARD = (
    "Telegram sends a comment before the forward that it is about. If a message points at something that is not there, "
    "that may come next: post no task yet, and say in a few words that you are waiting for it."
)
READ_ONLY = (
    "So you cannot change files, push or post tasks. Look and report. If one of your tools can apply a remedy, call "
    "it: a person is asked to approve it. Afterwards check that the service works: an alert also clears when its "
    "metric stops arriving. If code must change, say what, so that a member can ask for it."
)


def local_time(settings: CrewSettings, now: float) -> str:
    return f"{datetime.fromtimestamp(now, ZoneInfo(settings.team.timezone)):%A %d %B %Y, %H:%M}"


def of_message(caller: Caller, now: float) -> str:
    """What changes with each message to the lead."""
    asker = f"This turn is for {_person(caller.origin)}, with the rights of {caller.role.phrase}."
    return tag("crewline", f"It is {local_time(caller.services.settings, now)}. {asker}")


def of_lead(caller: Caller) -> list[str]:
    place = _place(caller)
    if caller.origin.address.platform == "telegram":
        place.append(LATE_FORWARD)
    return [fact("the chat", *place), of_team(caller), *_instructions(caller)]


def of_teammate(caller: Caller, own: TeammateSettings) -> list[str]:
    return [
        fact("you", f"You are {_who(caller, own)} in the team {caller.services.settings.team.name}."),
        fact("your work", *_work(caller)),
        fact("the chat", *_place(caller)),
        fact("your rights", *_rights(caller)),
        *_instructions(caller),
    ]


def _who(caller: Caller, own: TeammateSettings) -> str:
    """Generalists are all alike, and a task that has waited goes on with any of them, so their names are left out."""
    is_generalist = caller.teammate and caller.teammate.source == "generalist"
    return "a generalist" if is_generalist else f"{caller.name}, role {own.role},"


def _rights(caller: Caller) -> list[str]:
    settings = caller.services.settings
    lines = [f"This work has the rights of {caller.role.phrase}."]
    if not caller.principal.may("change_things"):
        lines.append(READ_ONLY)
    barred = [
        name for name, runbook in open_to(settings, caller.principal).items() if not may_run(caller.role, runbook)
    ]
    if barred := [name for name in barred if caller.may_call(f"runbook_{name}")]:
        lines.append(f"These runbooks need more rights than that: {', '.join(barred)}.")
    return lines


def _work(caller: Caller) -> list[str]:
    settings, task = caller.services.settings, caller.own_task
    if task.spec.is_listed:
        lines = [f"You hold task #{task.id}, posted on {local_time(settings, task.created_at)}. {_sender(caller)}"]
    else:
        lines = ["You hold no task. Deal with the message below, then answer it or call idle."]
    if checks := checks_of(caller):
        lines.append(f"When you answer, this must pass: {' and '.join(f'`{check}`' for check in checks)}.")
    budget = dollars(settings.budget.per_task_usd)
    lines.append(f"You have {settings.team.max_rounds} turns. Once the task has cost {budget}, it waits for an admin.")
    if task.blocks:
        makes_files = caller.is_given("attach_file") and caller.principal.may("change_things")
        files = " and the files that you attach" * makes_files
        lines.append(
            f"Other tasks get your answer{files}." + " It is not normally posted in the thread." * hands_on(task)
        )
    if task.spec.report == "quiet":
        lines.append(f"If nothing needs anyone's attention, answer exactly {NOTHING_TO_REPORT}.")
    return lines


def _person(origin: Origin) -> str:
    # People choose their own names, so the quotes keep a name from reading as the system's words.
    return f'"{one_line(origin.name)}" ({origin.person})' if origin.name else origin.person


def _sender(caller: Caller) -> str:
    task = caller.own_task
    if task.is_from_a_webhook:
        return f"An alert from {task.requester} set it off, so there may be no one to ask. Report what you find."
    if task.schedule_id:
        return f"Schedule {task.schedule_id} of {_person(task.origin)} sent it, so there may be no one to ask."
    step = f" It is a step of the runbook {task.spec.runbook}." if task.spec.runbook else ""
    return f"It is for {_person(task.origin)}.{step}"


def _place(caller: Caller) -> list[str]:
    origin, settings = caller.origin, caller.services.settings
    zone = f"The team's time zone is {settings.team.timezone}."
    space = settings.spaces.get(origin.space)
    if space and space.merge_context and caller.task is None:
        chats = f"This conversation joins the chats {', '.join(space.chats)}. Each answer goes where it was asked."
        return [chats, zone, *(_commands(settings, chat.partition(":")[0]) for chat in space.chats)]
    readers = "Only they can read it." if origin.private else "Everyone there can read what you write."
    return [f"Your answer is given {where(origin)}. {readers}", zone, _commands(settings, origin.address.platform)]


def _commands(settings: CrewSettings, platform: str) -> str:
    return f"On {platform}, people type commands as {settings.commands_on(platform)}."


def _instructions(caller: Caller) -> list[str]:
    space = caller.services.settings.spaces.get(caller.origin.configured_space)
    about = "instructions from the operator for this space"
    return [fact(about, space.instructions)] if space and space.instructions else []
