"""Work that touches two spaces, or several teammates, at once."""

from tests.races.nodes import ADMINS
from tests.standins.base import until
from tests.support.scripts import Gate


async def test_two_people_look_at_a_task_in_each_others_space(nodes):
    await nodes.start()
    for number, (chat, person) in enumerate(pair := nodes.spread(2), 1):
        chat.dm(person, f"!task TOK{number}")
        await nodes.task(number, "completed")
    async with nodes.starting_line():
        for number, (chat, person) in zip((2, 1), pair, strict=True):
            chat.dm(person, f"!show {number}")
    await until(lambda: len(nodes.showing("There is no task")) == 2)


async def test_two_admins_cancel_each_others_tasks(nodes, model):
    model.on("think", gate := Gate())
    await nodes.start()
    pair = list(zip(nodes.chats, ADMINS[:2], strict=False))
    for number, (chat, person) in enumerate(pair, 1):
        chat.dm(person, "!task think")
        await gate.reached(number)
    async with nodes.starting_line():
        for number, (chat, person) in zip((2, 1), pair, strict=True):
            chat.dm(person, f"!cancel {number}")
    for number in (1, 2):
        await nodes.task(number, "cancelled")


async def test_tasks_end_as_the_api_posts_others_that_follow_them_all(nodes, model):
    gate, scripts = await nodes.start_and_hold_tasks(4)
    for number in range(1, 5):
        await scripts[0].request("POST", "/api/tasks", json={"text": "go on", "after": [number]})

    async def follow(script):
        gate.open()
        return (await script.request("POST", "/api/tasks", json={"text": "go on", "after": [1, 2, 3, 4]})).status

    assert await nodes.together(*map(follow, scripts)) == [201] * 3
    await nodes.quiet()
    assert (await nodes.states(), model.calls) == (["completed"] * 11, 11)
