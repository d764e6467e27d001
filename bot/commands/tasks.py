"""Posting, listing, showing, cancelling and retrying tasks."""

from dataclasses import replace
from typing import Literal

from agents.automation.schedules import times
from agents.board import cards, formatting, posting, request_text, requests, task_actions, task_files, validation, views
from agents.board.task import STATES, UNFINISHED, Task, dependencies
from agents.board.validation import TaskInput
from agents.board.views import Filter
from agents.team import pauses, roster
from bot.commands import in_shell, parsing
from bot.commands.call import PAGE, Answer, Call, command, paged
from bot.commands.parsing import Usage
from router.markdown.quoting import literal
from router.platforms.protocol import Option
from router.text import clipped, moment

TASK = Option("task", "The task's number", "task", required=True)
OPTIONS = ("priority", "tag", "to", "after", "at", "repo", "pr", "branch")
TASK_OPTIONS = (
    Option("text", "What to do", required=True),
    Option("priority", "How soon", prefix="p:", choices=("urgent", "high", "normal", "low")),
    Option("tag", "The skill that it needs", prefix="tag:"),
    Option("to", "The teammate or role that must do it", "teammate", prefix="to:"),
    Option("after", "Tasks that it waits for, such as 3,4", "task", prefix="after:"),
    Option("at", "When to start, such as fri 9am", prefix="at:"),
    Option("repo", "The repository to check out", prefix="repo:"),
    Option("pr", "The pull request to work on, such as 12", prefix="pr:"),
    Option("branch", "An existing branch to work on", prefix="branch:"),
)
STATE_WORDS: dict[str, tuple[str, ...]] = {state: (state,) for state in STATES} | {
    "all": STATES,
    "open": UNFINISHED,
    "blocked": ("pending",),
    "running": ("in_progress",),
    "done": ("completed",),
    "canceled": ("cancelled",),
}


@command(
    '[p:high] [tag:db] [to:ada] [after:3,4] [at:"fri 9am"] [repo:api] [pr:12] [branch:NAME] TEXT',
    "ask_for_work",
    *TASK_OPTIONS,
)
async def task(call: Call) -> Answer:
    """Post a task."""
    options, text = parsing.leading_options(call.text, OPTIONS)
    after = [parsing.number(n) for n in options.pop("after", "").split(",") if n]
    times.check_whole(call.text, options.get("at", ""), text)
    return await post_task(call, TaskInput(text, after=after, **options))


async def post_task(call: Call, given: TaskInput) -> Answer:
    if not given.text:
        raise Usage("What is the task?")
    zone, draft = call.config.team.timezone, await validation.draft(call.db, call.config, call.principal, given)
    due_at = times.once(given.at, zone, call.db.now()) if given.at.lower() not in ("", "now") else None
    spec = replace(draft.spec, starts=moment(due_at, zone) if due_at else "")
    draft = replace(draft, due_at=due_at, files=call.files, spec=spec)
    return await posted(call, await posting.post(call.tx, call.access, call.poster, draft))


async def posted(call: Call, new: Task) -> Answer:
    text = f"Posted #{new.id}: {literal(new.title)}" + (f"\nIt starts on {new.spec.starts}." if new.due_at else "")
    if pause := await pauses.current(call.db, needs_model=new.spec.needs_teammate):
        text += f"\n{pause.text}"
    return Answer(text, posted=new)


def filter_of(text: str, person: str) -> Filter:
    wanted, words = Filter(), []
    for word in text.lower().replace("in progress", "in_progress").split():
        key, _, value = word.partition(":")
        if word in STATE_WORDS:
            wanted = replace(wanted, states=STATE_WORDS[word], blocked=word == "blocked")
        elif word == "mine":
            wanted = replace(wanted, requester=person)
        elif key == "tag" and value:
            wanted = replace(wanted, tag=roster.as_tag(value))
        elif key in ("to", "owner") and value:
            wanted = replace(wanted, owner=roster.as_tag(value))
        else:
            words.append(word)
    return replace(wanted, words=" ".join(words))


@command("[open|done|STATE] [mine] [tag:db] [WORDS] [page:2]", "look", Option("filter", "Such as: open mine"))
async def tasks(call: Call) -> Answer:
    """List the board."""
    page, text = parsing.page_of(call.text)
    wanted = filter_of(text, call.origin.person)
    if page or wanted != Filter(wanted.states):
        call.leave_the_transaction()
    found = await views.listing(call.db, call.principal, wanted, PAGE + 1, page * PAGE)
    empty = "No task matches." if text else "The board is empty. Post a task with `/task TEXT`."
    return paged(f"/tasks {text}".strip(), page, [literal(formatting.line(each)) for each in found], empty)


@command("N", "look", TASK)
async def show(call: Call) -> Answer:
    """Show a task and its result."""
    shown = await views.visible(call.db, call.principal, parsing.number(call.text))
    card, buttons = await cards.card_of(call.db, shown)
    asked_at = moment(shown.created_at, call.config.team.timezone)
    fields = [*card.fields, ("Asked by", shown.origin.label), ("Asked", asked_at)]
    if needed := await dependencies(call.db, shown.id):
        fields.append(("After", ", ".join(f"#{other.id} ({other.status})" for other in needed[:20])))
    if files := await task_files.of(call.db, [shown.id], "input", "output", "sent"):
        fields.append(("Files", ", ".join(row["name"] for row in files[:20])))
    fields += [
        (f"Failed for {row['teammate']}" if row["teammate"] else "Failed", clipped(row["reason"], 300))
        for row in (await views.attempts(call.db, shown.id))[-5:]
    ]
    lines = [*(f"{label}: {value}" for label, value in fields), *card.checklist]
    sections = [f"**{literal(card.title)}**\n{literal(chr(10).join(lines))}"]
    if shown.text != shown.title:
        sections.append(literal(clipped(shown.text, 1500)))
    if (request := await requests.open_on(call.db, shown.id)) and request.kind in requests.FOR_PEOPLE:
        asked = await request_text.prompt(call.db, call.access, shown, request)
        sections.append(in_shell.prompt(asked) if call.origin.address.platform == "cli" else asked)
        buttons = request.buttons
    if shown.finished:
        sections.append(shown.shown_result)
    return Answer("\n\n".join(sections), buttons=buttons)


@command("N", "ask_for_work", TASK)
async def cancel(call: Call) -> Answer:
    """Cancel a task."""
    return await change_task(call, parsing.number(call.text), "cancel")


@command("N", "ask_for_work", TASK)
async def retry(call: Call) -> Answer:
    """Start a failed or cancelled task again."""
    return await change_task(call, parsing.number(call.text), "retry")


async def change_task(call: Call, number: int, action: Literal["cancel", "retry"]) -> Answer:
    found = await views.visible(call.db, call.principal, number)
    call.check_stamp(found.created_at)
    if action == "cancel":
        await task_actions.cancel(call.tx, call.access, call.principal, found)
        stopped = f"#{found.id} will no longer answer reviews or CI. Its pull request stays open."
        return Answer(stopped if found.finished else f"Cancelled #{found.id}.")
    await task_actions.retry(call.tx, call.access, call.config, call.principal, found)
    return Answer(f"#{found.id} is back on the board.")
