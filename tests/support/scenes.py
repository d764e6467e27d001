"""Situations that several of these tests start from."""

import asyncio

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN

NOTES_NEED_APPROVAL = {"notes": {"tools": ["save_note"]}}
ADMINS_ONLY = {
    "runbooks": {"wipe": {"command": ["echo", "wiped"], "role": "admin"}},
    "team": {"tools": ["default", "runbook_wipe"]},
}


def echo(request):
    return f"Heard: {request.result}"


def person_id(chat, person):
    return f"{chat.name}:{chat.user(person)}"


class Held:
    """A step of the model that is not answered until the test says so."""

    def __init__(self, step):
        self.step, self.waiting, self.released = step, 0, asyncio.Event()

    async def __call__(self, request):
        self.waiting += 1
        await self.released.wait()
        return self.step

    async def reached(self):
        await until(lambda: self.waiting)

    def release(self):
        self.released.set()


def originals(chat):
    """What the chat shows, without the copies of requests that go to approvers' DMs."""
    dms = {chat.dm_chat(person) for person in range(5)}
    return [shown for shown in chat.shown if shown.thread or shown.reply_to or shown.chat not in dms]


async def with_button(chat, label):
    return (await until(lambda: [shown for shown in originals(chat) if label in shown.buttons]))[0]


async def a_question(crew, person=ANN, *, room=0, choices=("staging", "production")):
    """Task 1 waits for an answer, and will repeat it."""
    crew.model.on("deploy it", Call("ask_person", question="Where to?", choices=list(choices)), echo)
    crew.chats[0].command(person, "/task deploy it", room=room)
    return await crew.recorded(await crew.chats[0].wait_for("Where to?"))


async def an_approval(crew, person=ANN, *, room=0):
    """Task 1 waits for leave to save a note."""
    crew.model.on("remember it", Call("save_note", text="the port is 8443"), echo)
    crew.chats[0].command(person, "/task remember it", room=room)
    return await with_button(crew.chats[0], "Approve")


async def says(crew, person, command, expected, *, room=0):
    """Send a command, and wait for a new message with the expected words."""
    chat = crew.chats[0]
    before = len(chat.shown)
    chat.command(person, command, room=room)
    try:
        return (await until(lambda: [shown for shown in chat.shown[before:] if expected in shown.text]))[0]
    except AssertionError:
        raise AssertionError(f"no {expected!r} in {[shown.text for shown in chat.shown[before:]]}") from None


async def stored(crew, words):
    await until(lambda: crew.db.all("SELECT 1 FROM inbox WHERE content LIKE :words", words=f"%{words}%"))


async def settled(crew):
    """Also for events that leave no trace: a later one has been through, and all is quiet."""
    await says(crew, ANN, "/help whoami", "Show your id", room=9)
    await crew.quiet()


async def notes(crew):
    return await crew.db.column("SELECT text FROM notes")
