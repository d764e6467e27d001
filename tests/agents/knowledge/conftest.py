import pytest

from tests.agents.knowledge.history import History


@pytest.fixture
def history(db):
    return History(db)
