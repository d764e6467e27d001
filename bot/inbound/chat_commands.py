"""Commands that come from a chat: recognising them, holding back late ones, and finishing slow ones."""

from collections.abc import Sequence
from dataclasses import replace

from agents.board import Principal
from agents.board import task as tasks
from bot.commands import parsing, table
from bot.commands.call import Answer, Call, Command, TakesLong
from bot.config.schema import Config
from bot.inbound import to_agents
from bot.inbound.arrival import Arrival, send_answer
from router.access import Access, Role
from router.failures import StoreError, log
from router.gateway.intake import Routed
from router.inbox import Details, files, inbox, links
from router.markdown.quoting import code
from router.messages.types import STAMP_MARK, Attachment, Button, Message
from router.store import Database
from router.text import duration, one_line

LATE_SECONDS = 3600
SLOW_COMMANDS = "commands"
FOR_BOTS = ("task", "tasks", "show")
POST_WORK = ("task", "run", "schedule")
WRITE_TO_A_TASK = ("answer", "deny")
ONLY_TYPED = "No teammate works on this, so the files and quoted messages were not used."


def command_in(message: Message) -> tuple[str, str] | None:
    """`/tmp is full` and `!important` are ordinary messages, unless they look like a mistyped command."""
    command = parsing.split_command(message.text)
    if command is None or table.lookup(command[0]) or message.source != "message":
        return command
    bare_slash = not command[1] and message.text.lstrip().startswith("/")
    return command if message.addressed and (bare_slash or table.suggestion(command[0])) else None


class ChatCommands:
    def __init__(self, db: Database, config: Config, access: Access) -> None:
        self._db, self._config, self._access = db, config, access

    async def take(self, arrival: Arrival, name: str, text: str) -> Routed:
        tx, message, command = arrival.tx, arrival.message, table.lookup(name)
        if message.sender.bot and command and command.name not in FOR_BOTS:
            return await arrival.refuse("Only a person can use that command.")
        attachments: Sequence[Attachment] = ()
        if command and command.name in POST_WORK and text:
            attachments = arrival.with_history()
        if command and _came_too_late(arrival, command, text):
            return await _ask_to_confirm(arrival, command, attachments)
        number = await arrival.file("command", state="read", attachments=attachments)
        attached = await files.of_message(tx, number) if attachments else []
        text, _, stamp = text.partition(STAMP_MARK) if message.source == "button" else (text, "", "")
        call = Call(tx, self._config, self._access, arrival.principal, text, message.respond, attached, stamp)
        call = replace(call, quoted=arrival.quoted)
        try:
            answer = await _answer(name, call)
        except TakesLong:
            await inbox.set_details(tx, number, Details(respond=message.respond, role=arrival.role.name))
            await inbox.mark(tx, [number], "unread")
            tx.notify(SLOW_COMMANDS)
            return Routed("asker", number)
        if answer.posted and not message.respond:
            await links.link_late_pieces(tx, message, answer.posted.id)
        if command and not answer.refused:
            await _pass_on_the_rest(arrival, answer)
        return await arrival.reply(answer)

    async def answer_slow_ones(self) -> None:
        """Answer the commands that read too much to be run inside the transaction that stored them."""
        while unread := await inbox.unread(self._db, "command", "", limit=1):
            (inbox_message,) = unread
            name, text = parsing.split_command(inbox_message.content) or ("", "")
            principal = Principal(inbox_message.origin, Role.__members__.get(inbox_message.details.role, Role.stranger))
            call = Call(self._db.slow, self._config, self._access, principal, text)
            answer = replace(await _answer(name, call), audience="asker")
            async with self._db.transaction(inbox_message.origin.space) as tx:
                if (current := await inbox.get(tx, inbox_message.id)) and current.state == "unread":
                    await inbox.mark(tx, [inbox_message.id])
                    await send_answer(tx, inbox_message.origin, answer, inbox_message.details.respond)


async def _answer(name: str, call: Call) -> Answer:
    """Catches every error, so that a broken command is still answered and does not block the ones behind it."""
    try:
        return await table.run(name, call)
    except (TakesLong, StoreError):
        raise
    except Exception:
        log.exception("a command broke", command=name, trace=call.origin.trace)
        return Answer(f"{code(f'/{name}')} broke. The log has the cause, under trace {call.origin.trace}.", "asker")


async def _pass_on_the_rest(arrival: Arrival, answer: Answer) -> None:
    """Give an answer's files and quotes to the task that asked. A command that cannot take them says so."""
    late = answer.confirmed
    shows_more = late.details.shows_more if late else arrival.message.shows_more
    if answer.written_to and (shows_more or arrival.message.in_thread):
        if (task := await tasks.fetch(arrival.tx, answer.written_to)).finished:
            return
        if late is None:
            await to_agents.file_answer(arrival, task)
        elif shows_more and task.spec.takes_replies:
            await inbox.pass_to_task(arrival.tx, late.id, task.id)
    elif answer.only_typed and shows_more:
        await send_answer(arrival.tx, arrival.origin, Answer(ONLY_TYPED, "asker"), "")


def _came_too_late(arrival: Arrival, command: Command, text: str) -> bool:
    """A command typed during a downtime may be out of date. A button press names its exact request, so it is not."""
    message = arrival.message
    typed = message.source != "button" and not message.respond
    may_change_things = command.right not in ("look", "pair") or bool(text)
    allowed = arrival.principal.may("look") and arrival.principal.may(command.right)
    return typed and may_change_things and allowed and arrival.tx.now() - message.time > LATE_SECONDS


async def _ask_to_confirm(arrival: Arrival, command: Command, attachments: Sequence[Attachment]) -> Routed:
    message = arrival.message
    if command.name in WRITE_TO_A_TASK:
        attachments = message.attachments
    number = await arrival.file("command", state="unconfirmed", attachments=attachments)
    sent = f"You sent {code(one_line(message.text, 200))} {duration(arrival.tx.now() - message.time)} ago"
    button = Button("Run it now", f"/confirm {number}")
    text = f"{sent}, and I only see it now. If you still want it, send `{button.command}`."
    return await arrival.reply(Answer(text, buttons=(button,)))
