"""Messages between agents, and how an idle teammate comes to read its own."""

from dataclasses import replace

from agents import conversations, roster
from agents.board import moves, posting
from agents.board.claiming import Claim
from agents.board.kinds import MessageSpec
from agents.board.posting import Draft, Poster
from agents.board.task import PRIORITIES, WORK, Task
from agents.roster import Teammate
from router import audit, inbox
from router.access import Access
from router.errors import Refused
from router.inbox import Letter
from router.store.database import Tx

MAX_HOPS = 6
"""Messages that can follow from one another with no person in between."""
TURN_PRIORITY = PRIORITIES.index("high")

WITH_MAIL = """
    SELECT * FROM teammates WHERE state <> 'work' AND stopped = 0
        AND name IN (SELECT recipient FROM inbox WHERE state = 'unread' AND mailbox = 'teammate')
    ORDER BY idle_since
"""
INTERRUPTED = f"SELECT 1 FROM tasks WHERE {moves.KEPT_FOR} AND blockers = 0 LIMIT 1"
"""A task that a restart took out of the teammate's hands, which it finishes before it shuts down."""


async def claim_turns(tx: Tx, access: Access, node: str, room: int, model_works: bool) -> list[Claim]:
    """Give each free teammate its oldest letter. A turn is a hidden task, so it is leased and resumed like any."""
    claims: list[Claim] = []
    for teammate in map(Teammate.of, await tx.all(WITH_MAIL)):
        (letter,) = await inbox.unread(tx, "teammate", teammate.name, limit=1)
        try:
            async with tx.undone_on_error():
                if letter.damage:
                    raise Refused(letter.damage)
                if letter.kind == "shutdown":
                    if not await tx.all(INTERRUPTED, owner=teammate.name):
                        await answer_shutdown(tx, teammate.name, letter, True, "It was idle.")
                elif model_works and len(claims) < room:
                    turn = await _turn_for(tx, access, letter)
                    claims.append(Claim(await moves.take(tx, turn, teammate.name, node), teammate))
        except Refused as refusal:
            await inbox.set_aside(tx, letter, str(refusal))
    return claims


async def _turn_for(tx: Tx, access: Access, letter: Letter) -> Task:
    details = letter.details
    spec = MessageSpec(payer=details.payer, hops=details.hops, caller=details.task, depth=details.depth)
    draft = Draft(letter.tagged(), spec, f"A message from {letter.sender}", TURN_PRIORITY)
    poster = Poster(letter.origin, letter.actors, details.conversation, root_id=details.budget)
    await inbox.mark(tx, [letter.id])
    return await posting.post(tx, access, poster, draft, root=details.root)


async def for_task(tx: Tx, task: Task) -> list[Letter]:
    """What a working teammate reads now: letters to its task, and those to itself that share the task's origin.

    Its other letters wait until it is free, so that they spend their own budget and answer in their own thread.
    """
    letters = []
    for letter in await inbox.unread(tx, "task", str(task.id)):
        if letter.damage:
            await inbox.set_aside(tx, letter, letter.damage)
        else:
            letters.append(letter)
    for letter in await inbox.unread(tx, "teammate", task.owner):
        if letter.kind == "shutdown" and not letter.details.shown:
            await inbox.set_details(tx, letter.id, replace(letter.details, shown=True))
            letters.append(letter)
        elif (
            letter.kind == "agent"
            and not letter.damage
            and letter.origin == replace(task.origin, asked_at=letter.origin.asked_at)
        ):
            letters.append(letter)
    return letters


async def take(tx: Tx, task: Task, letters: list[Letter]) -> None:
    """A request to shut down stays unread until it is answered."""
    if not (read := [letter for letter in letters if letter.kind != "shutdown"]):
        return
    await inbox.mark(tx, [letter.id for letter in read])
    hops = max(letter.details.hops for letter in read)
    await moves.instruct(tx, task, [person for letter in read for person in letter.actors], hops)


async def set_stopped(tx: Tx, name: str, stopped: bool, person: str, space: str) -> None:
    await roster.set_stopped(tx, name, stopped)
    # Or a request that is still open would stop it again as soon as it is started.
    await inbox.mark(tx, [ask.id for ask in await inbox.unread(tx, "teammate", name) if ask.kind == "shutdown"])
    await moves.hand_on(tx, name)
    await audit.record(tx, person, "stopped" if stopped else "started", space, name)


async def answer_shutdown(tx: Tx, name: str, request: Letter, approve: bool, reason: str) -> None:
    await inbox.mark(tx, [request.id])
    if approve:
        await set_stopped(tx, name, True, request.origin.person, request.origin.space)
    text = f"shutdown_response to request {request.id}: {'approved' if approve else 'declined'}. {reason}"
    await inbox.add(tx, Letter("lead", request.details.conversation, request.origin, name, text, tx.now(), "note"))


async def send(tx: Tx, letter: Letter) -> None:
    if letter.mailbox == "lead":
        await conversations.write_to_lead(tx, letter)
    else:
        await inbox.add(tx, letter)
        tx.notify(WORK)
