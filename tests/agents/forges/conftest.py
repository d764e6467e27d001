import pytest

from agents.config.forges import ForgeSettings
from agents.forges import make_forge
from tests.support.gitea import WORKFLOW

APP = "".join(f"line {number}\n" for number in range(1, 41))


@pytest.fixture
async def connect():
    """Makes the forge of a `[repos.api]` table."""
    made = []

    def make(table):
        made.append(make_forge("api", ForgeSettings(**table)))
        return made[-1]

    yield make
    for forge in made:
        await forge.close()


@pytest.fixture
async def on_gitea(gitea):
    return await gitea({"app.py": APP} | WORKFLOW)
