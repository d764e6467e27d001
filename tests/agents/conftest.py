import os

import pytest

from agents.config.sandbox import SandboxSettings
from agents.sandbox.sandbox import Sandbox


@pytest.fixture
async def sandbox(tmp_path):
    sandbox = Sandbox(SandboxSettings(), [tmp_path / "tasks", tmp_path / "mirrors"])
    if problem := await sandbox.problem():
        assert os.environ.get("CI") != "true", problem
        pytest.skip(problem)
    return sandbox


@pytest.fixture
def task(tmp_path):
    return tmp_path / "tasks" / "1"
