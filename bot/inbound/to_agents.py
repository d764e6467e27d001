"""Handing a member's message to the agents: it answers, steers or continues a task, or else is for the lead."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agents.board import Request, Task, decisions, findings, handover, reopening, task_files, threads
from agents.board.permissions import check_runbook
from agents.board.threads import Effect
from agents.config.settings import CrewSettings
from agents.team import conversations, pauses
from bot.commands.call import Answer
from bot.inbound.arrival import Arrival
from router.access import Access, audit
from router.failures import Refused
from router.gateway.intake import Routed
from router.inbox import files, links
from router.messages import Attachment
from router.messages.types import Quote
from router.text import one_line

VERDICT = re.compile(r"\W*(?:approved?|deny|denied|yes|no|lgtm|go ahead)\W*", re.IGNORECASE)
MAX_THREAD_READS = 5
"""Each steered task reads the thread for itself, and the platforms limit reads."""
THREAD_UNREAD = Quote("[The earlier messages of its thread were not read. read_chat can read them.]", kind="preview")


async def effect_of(arrival: Arrival, subjects: list[int]) -> Effect:
    tx, message = arrival.tx, arrival.message
    if message.sender.bot or not arrival.principal.may("ask_for_work"):
        return Effect()
    stands_alone = message.direct and not (message.reply_to or message.in_thread)
    if not subjects and stands_alone and (question := await decisions.question_in(tx, message.address.place)):
        subjects = [question.task_id]
    return await threads.effect(tx, arrival.principal, subjects, message.reply_to) if subjects else Effect()


async def deliver(arrival: Arrival, effect: Effect, access: Access, settings: CrewSettings) -> Routed:
    tx, message = arrival.tx, arrival.message
    if effect.answers:
        return await _answer(arrival, access, *effect.answers)
    if effect.questions:
        ways = " or ".join(f"`/answer {question.number} …`" for question in effect.questions[:10])
        return await arrival.refuse(f"Several questions are open here. Say which you mean: {ways}.")
    if (request := effect.undecided) and VERDICT.fullmatch(message.text):
        return await arrival.refuse(
            f"A reply cannot decide this. Use `/approve {request.number}` or `/deny {request.number}`."
        )
    if message.addressed and (investigation := await findings.investigation_in(tx, access, effect)):
        return await _follow_findings(arrival, access, settings, investigation)
    if effect.steers:
        return await _steer(arrival, effect.steers, settings)
    if not message.addressed:
        return Routed()
    if task := effect.continues:
        await arrival.file("task", str(task.id), attachments=await _for_a_task(arrival, task))
        await reopening.follow_up(tx, access, task, arrival.origin)
        await _record(arrival, "continued", task)
    else:
        key = access.conversation(arrival.origin)
        # In a DM that it has spoken in before, the lead has seen every earlier message.
        knows_it_all = await conversations.wake_lead(tx, key) and message.direct
        await arrival.file("lead", key, attachments=message.attachments if knows_it_all else arrival.with_history())
    if pause := await pauses.current(tx):
        await pause.announce(tx, arrival.origin)
    return Routed(awaited=arrival.origin.trace)


async def _follow_findings(arrival: Arrival, access: Access, settings: CrewSettings, investigation: Task) -> Routed:
    tx, message = arrival.tx, arrival.message
    stored = await arrival.file("command", state="read", attachments=message.attachments)
    try:
        task = await findings.post_follow_up(tx, access, settings, arrival.principal, investigation, message.text)
    except Refused as refusal:
        return await _refuse(arrival, str(refusal))
    await task_files.attach(tx, task.id, await files.of_message(tx, stored), "input")
    if pause := await pauses.current(tx):
        await pause.announce(tx, arrival.origin)
    return Routed(awaited=arrival.origin.trace)


async def _steer(arrival: Arrival, tasks: Sequence[Task], settings: CrewSettings) -> Routed:
    # What a runbook's teammate writes can become the arguments of its commands, which run with the starter's rights.
    name = tasks[0].spec.runbook
    try:
        if runbook := settings.runbooks.get(name):
            check_runbook(arrival.role, name, runbook, "steer")
    except Refused as refusal:
        return await _refuse(arrival, str(refusal))
    attachments, message = await _for_a_task(arrival, tasks[0]), arrival.message
    if len(tasks) > MAX_THREAD_READS and attachments != message.attachments:
        attachments, arrival.message = message.attachments, replace(message, quotes=(*message.quotes, THREAD_UNREAD))
    for task in tasks:
        await handover.instruct(arrival.tx, task, [arrival.origin.person])
        await arrival.file("task", str(task.id), attachments=attachments)
    await _record(arrival, "steered", tasks[0])
    return Routed(awaited=arrival.origin.trace)


async def _answer(arrival: Arrival, access: Access, task: Task, request: Request) -> Routed:
    message = arrival.message
    try:
        await decisions.answer(
            arrival.tx, access, arrival.principal, task, request, message.text or "See what came with this answer."
        )
    except Refused as refusal:
        return await _refuse(arrival, str(refusal))
    await file_answer(arrival, task)
    await _join_chain(arrival, task)
    if message.direct and not message.reply_to and not message.in_thread:
        return await arrival.reply(Answer(f"I passed that to #{task.id} as your answer."))
    return Routed(awaited=arrival.origin.trace)


async def file_answer(arrival: Arrival, task: Task) -> None:
    """If the answer has files or quotes, the teammate also reads it as a message, which brings them along."""
    attachments = await _for_a_task(arrival, task)
    if (attachments or arrival.message.shows_more) and task.spec.takes_replies:
        await arrival.file("task", str(task.id), "unread", attachments)
    elif arrival.dedupe:  # A command is filed already.
        await arrival.file("task", str(task.id), "read")


async def _for_a_task(arrival: Arrival, task: Task) -> Sequence[Attachment]:
    """A mention may point at anything in its thread, and any reply at a file or card there that the task lacks."""
    message = arrival.message
    if message.source != "message" or message.direct:  # In a DM the task has seen it all.
        return message.attachments
    lacks_some = await links.take_passed_over(arrival.tx, message, task.top_id)
    is_bare_command = not (arrival.dedupe or message.shows_more)
    needs_history = lacks_some or (message.addressed and not is_bare_command)
    return arrival.with_history(for_a_task=True) if needs_history else message.attachments


async def _refuse(arrival: Arrival, why: str) -> Routed:
    """Say nothing to someone who was only talking in the thread."""
    return await arrival.refuse(why) if arrival.message.addressed else Routed()


async def _record(arrival: Arrival, action: str, task: Task) -> None:
    said = one_line(arrival.message.text, 500)
    await audit.record(arrival.tx, arrival.origin.person, action, task.space, said, task.top_id)
    await _join_chain(arrival, task)


async def _join_chain(arrival: Arrival, task: Task) -> None:
    """Where a thread is only a chain of replies, a reply to this message must reach the task too."""
    message = arrival.message
    if not message.in_thread:
        await links.link(arrival.tx, message.address.place, message.id, task.top_id)
