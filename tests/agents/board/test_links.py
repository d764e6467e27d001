"""The message that ends a task carries the links to its pull requests, whatever the model wrote."""

import pytest

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.scenes import Held

URL = "https://git.example.com/acme/api/pulls/1"


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        ("Opened it.", f"Opened it.\n\nPull request 1: {URL}"),
        (f"Opened {URL}.", f"Opened {URL}."),
        (f"Like {URL}2.", f"Like {URL}2.\n\nPull request 1: {URL}"),
        ("Long. " * 4000, f"has all of it.\n\nPull request 1: {URL}"),
        (Call("give_back", reason="I am stuck."), f"I am stuck.\n\nPull request 1: {URL}"),
    ],
    ids=["left out", "given", "another's", "cut short", "failed"],
)
async def test_the_link_is_there_once(crew, chat, model, make_origin, answer, ending):
    model.on("raise it", held := Held(answer))
    await crew.start(repos={"api": {"url": str(make_origin(a="a"))}})
    chat.command(ANN, "/task repo:api raise it")
    await held.reached()
    async with crew.db.transaction() as tx:
        about = {"url": URL, "title": "Raise it", "branch": "b", "state": "open", "seen": "[]", "active_at": tx.now()}
        await tx.insert("pull_requests", task_id=1, top_id=1, repo="api", number=1, **about)
        await tx.run("UPDATE tasks SET failures = 2")
    held.release()
    await until(lambda: crew.db.value("SELECT ended_at FROM tasks"))
    await crew.quiet()
    (said,) = [shown.text for shown in chat.showing(URL) if chat.user(ANN) in shown.pings]
    said = said.replace("No file in the repository was changed.\n\n", "")
    assert ending in said and said.count("Pull request 1") == ending.count("Pull request 1")
