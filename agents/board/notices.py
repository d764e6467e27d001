"""What a task's thread, and the lead, are told."""

import re
from typing import Any

from agents.board import cards, task_files
from agents.board.task import URGENT, Task, children
from agents.repos import followed
from agents.team import roster
from router.inbox import Details, InboxMessage, inbox
from router.markdown.quoting import literal
from router.outbox import outbox
from router.store import Reader, Tx
from router.text import clipped, duration, one_line

NOTHING_TO_REPORT = "NOTHING_TO_REPORT"
NOTE_CHARACTERS, LATEST_REPLIES = 2000, 3
MAX_PLAN_FILES = 10

EDGES = "SELECT task_id, needs_id FROM dependencies JOIN tasks ON id = task_id WHERE parent_id = :id"
WAITING_ON = """
    SELECT task_id FROM dependencies JOIN tasks ON id = task_id
    WHERE needs_id = :id AND ended_at IS NULL AND space = :space ORDER BY task_id LIMIT 20
"""


async def tell(tx: Tx, task: Task, text: str, *, once: str | None = None, **fields: Any) -> int | None:
    """Say something in the task's thread."""
    reply = task.origin.reply(text, **{"notify": True, "urgent": task.priority == URGENT} | fields)
    return await outbox.add(tx, task.origin, reply, subject=task.id, root=task.card_id, once=once)


async def post_card(tx: Tx, task: Task, respond: str = "", root: int | None = None) -> None:
    card, buttons = await cards.card_of(tx, task)
    reply = task.origin.reply(card=card, buttons=buttons, respond=respond, urgent=task.priority == URGENT)
    await join_thread(tx, task, await outbox.add(tx, task.origin, reply, subject=task.id, root=root))


async def post_card_if_merged(tx: Tx, task: Task) -> None:
    """A card that went out as part of an answer cannot be updated, so a task that goes on needs a new one."""
    card = await outbox.get(tx, task.card_id) if task.card_id else None
    if card and card.merged_into and card.subject == task.id:
        await post_card(tx, task, root=card.id)


async def join_thread(tx: Tx, task: Task, card_id: int | None) -> None:
    """From now on the task and its steps post in the thread of this card."""
    task.card_id = card_id
    await tx.run("UPDATE tasks SET card_id = :card WHERE id = :id", card=card_id, id=task.id)
    if task.spec.has_steps:
        await tx.run("UPDATE tasks SET card_id = :card WHERE parent_id = :id", card=card_id, id=task.id)


async def summarise_plan(db: Reader, plan: Task) -> tuple[bool, str, list[int]]:
    """Whether it succeeded; its failures and last results; and the files that go with them."""
    steps = await children(db, plan.id)
    done = {step.id for step in steps if step.state == "completed"}
    did_work = {step.id for step in steps if step.spec.does_work} & done
    built_on = {row["needs_id"] for row in await db.all(EDGES, id=plan.id) if row["task_id"] in did_work}
    built_on -= {step.id for step in steps if step.spec.when == "failure"}  # People must hear of a rollback.
    broken = [step for step in steps if step.id not in done and not step.skip]
    last = [step for step in steps if step.id in (did_work or done) - built_on and not says_nothing(step.result)]
    sections = [f"**#{step.id} {literal(step.title)}**: {step.state}\n{step.shown_result}" for step in broken]
    if never_started := [f"#{step.id}" for step in steps if step.skip == "upstream"]:
        sections.append(f"Not started because of that: {one_line(', '.join(never_started), 300)}.")
    if len(last) == 1 and not broken:
        sections.append(last[0].shown_result)
    else:
        sections += [f"**#{step.id} {literal(step.title)}**\n{step.shown_result}" for step in last]
    made = await task_files.of(db, [step.id for step in broken + last], "output")
    return not broken, "\n\n".join(sections), [row["id"] for row in made[:MAX_PLAN_FILES]]


async def announce_end(tx: Tx, task: Task) -> None:
    if task.spec.is_look_up:
        return
    files = tuple(await task_files.take_unsent(tx, task.id))
    if task.state == "failed" and task.card_id is None:
        await post_card(tx, task)  # Work that is quiet when it passes needs a thread for its log and files.
    if task.state != "completed":
        text = f"#{task.id} {literal(task.title)}: {task.status}.\n{task.shown_result}"
        if dependants := await tx.column(WAITING_ON, id=task.id, space=task.space):
            text += f"\nThese need it, and will not start: {', '.join(f'#{number}' for number in dependants)}."
        await tell(tx, task, await _with_pull_requests(tx, task, text), files=files, buttons=cards.buttons_of(task))
    elif task.spec.report == "line":
        took = duration(tx.now() - (task.started_at or task.created_at))
        await tell(tx, task, f"#{task.id} {literal(task.title)}: passed in {took}.", notify=False)
    elif task.spec.report == "full" or (task.spec.needs_teammate and not says_nothing(task.result)):
        text = await _with_pull_requests(tx, task, task.shown_result or f"#{task.id} is done.")
        await tell(tx, task, text, files=files)


async def _with_pull_requests(db: Reader, task: Task, text: str) -> str:
    """Add the links to the task's or the plan's open pull requests, unless the text has them."""
    pulls = await followed.of_task(db, task.id) if task.spec.has_checkouts else []
    links = {pull.url: f"Pull request {pull.number}: {literal(pull.url)}" for pull in pulls if pull.state == "open"}
    missing = [line for url, line in links.items() if not re.search(rf"{re.escape(url)}(?!\d)", text[: outbox.OPENING])]
    # Of a long answer, the chat shows only the opening.
    return "\n\n".join([text, *missing] if len(text) <= outbox.OPENING else [*missing, text])


def says_nothing(answer: str) -> bool:
    return answer.strip(" \n.`*") == NOTHING_TO_REPORT


async def tell_lead(tx: Tx, task: Task) -> None:
    """Tell the lead how the task ended, so that it can answer a follow-up in the same conversation."""
    if task.spec.conversation and not task.spec.is_look_up:
        text = f"Task #{task.id} ({task.title}) ended as {task.status}:\n{clipped(task.result, NOTE_CHARACTERS)}"
        replies = await inbox.of_task(tx, task.id, LATEST_REPLIES) if task.spec.takes_replies else []
        said = [f"{each.sender}: {one_line(each.content, 300)}" for each in replies if each.kind == "person"]
        text = "\n".join([f"The latest replies in the thread of #{task.id}:", *said, text]) if said else text
        # Whoever steered the task may have shaped its result, so their rights apply to the note too.
        sender, details = task.owner or roster.LEAD, Details(actors=tuple(task.actors))
        note = InboxMessage(
            "lead", task.spec.conversation, task.origin, sender, text, tx.now(), "note", details=details
        )
        await inbox.add(tx, note)
