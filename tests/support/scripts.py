"""Steps for the scripted model that these tests share."""

import asyncio
import re

from tests.standins.base import until

PAIR = {"ada": {"role": "writer"}, "bob": {"role": "writer"}}


def who(request):
    return re.search(r"You are (\S+), role", request.text)[1]


def echo(request):
    """Answer with the last tool result, so that the thread shows it."""
    return f"Result: {request.result}"


class Gate:
    """A step that holds the model's call until it is opened, and then plays `then`."""

    def __init__(self, then="through"):
        self._then, self._open, self.arrived = then, asyncio.Event(), []
        self.open = self._open.set

    async def __call__(self, request):
        self.arrived.append(request)
        await self._open.wait()
        return self._then

    def reached(self, count=1):
        return until(lambda: len(self.arrived) >= count)


async def team_shows(crew, line):
    async def shown():
        return line in (await crew.operator("/team")).text.replace("\\", "")

    await until(shown)


async def hurry(crew, number, attempts):
    """Skip the wait that follows this many failed attempts."""

    async def failed():
        return (await crew.task(number)).attempts >= attempts

    await until(failed)
    crew.advance(11 if attempts > 1 else 3)
