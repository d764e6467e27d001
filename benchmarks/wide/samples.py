"""For each command in the table, arguments that make it do its work."""

import secrets

from agents.board import NewRequest, Terms, asking, completion, posting
from agents.board.posting import Poster, TaskDraft
from agents.config.settings import ApprovalSettings
from agents.knowledge import notes
from agents.team import pauses
from bot.commands.table import COMMANDS
from router.access import people
from router.inbox import InboxMessage, inbox
from router.messages import Origin
from router.store import Database, Tx, key_values
from tests.agents.board.bench import NO_ONE

ARGUMENTS = {
    "task": ("p:high tag:ops Check the deploy", 'at:"tomorrow 9am" Check the deploy'),
    "tasks": ("", "open", "failed", "mine", "tag:ops", "tag:unused", "unheard-of", "page:100"),
    "show": ("{task}",),
    "cancel": ("{task}",),
    "retry": ("{failed}",),
    "run": ("", "health"),
    "schedule": ("every weekday 9am Summarise the alerts",),
    "answer": ("{question} staging",),
    "approve": ("{approval}",),
    "deny": ("{approval} not today",),
    "team": ("", "stop ada", "start ada"),
    "notes": ("", "delete {note}"),
    "search": ("deploy", "unheard-of"),
    "cost": ("", "month"),
    "audit": ("", "page:9999"),
    "lift": ("20",),
    "pair": ("{code}",),
    "confirm": ("{late}",),
}
SAMPLES = [(name, text) for name in COMMANDS for text in ARGUMENTS.get(name, ("",))]
CONFIG = {"teammates": {"ada": {"role": "ops"}}, "web": {"token": "a-made-up-dashboard-token"}}


def label(name: str, text: str) -> str:
    return f"{name} {text}".strip().replace("{", "<").replace("}", ">")


async def prepared(db: Database, origin: Origin, name: str, text: str) -> str:
    """The arguments, after making whatever the command is to act on."""
    async with db.transaction() as tx:
        await key_values.drop(tx, pauses.PAUSE)
        await tx.run("DELETE FROM schedules")
        if name == "resume":
            await pauses.record(tx, pauses.WorkPause(pauses.PAUSE, tx.now(), "Paused."))
        start, _, rest = text.partition("{")
        wanted, _, end = rest.partition("}")
        return f"{start}{await _make(tx, origin, wanted)}{end}" if wanted else text


async def _make(tx: Tx, origin: Origin, wanted: str) -> object:
    match wanted:
        case "note":
            return await notes.add(tx, origin.space, origin.label, "Staging is in eu-west.")
        case "code":
            return await people.pairing_code(tx, Origin(origin.address, origin.space, f"slack:U{secrets.token_hex(4)}"))
        case "late":
            return await inbox.add(
                tx, InboxMessage("command", "", origin, "", "/whoami", tx.now(), state="unconfirmed")
            )
    task = await posting.post(tx, NO_ONE, Poster(origin, [origin.person]), TaskDraft("Check the deploy."))
    if wanted == "failed":
        await completion.end(tx, task, "failed", "It broke.")
    elif wanted == "question":
        await asking.wait(tx, NO_ONE, task, NewRequest("asked", "question", "Where?"))
    elif wanted == "approval":
        await asking.wait(
            tx,
            NO_ONE,
            task,
            NewRequest("asked", "approval", "Deploy.", Terms(policy=ApprovalSettings(approvers=("member",)))),
        )
    return task.id
