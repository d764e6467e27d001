import os
from contextlib import AsyncExitStack

import pytest


@pytest.fixture
async def serve():
    """Starts a stand-in beside the usual one."""
    servers = []
    async with AsyncExitStack() as stack:

        async def start(server):
            servers.append(await stack.enter_async_context(server))
            return server

        yield start
    assert [violation for server in servers for violation in server.violations] == []


@pytest.fixture
def no_cloud_account(monkeypatch):
    """Whatever this machine has, the cloud libraries find only what the test gives them."""
    for name in os.environ:
        if name.startswith(("AWS_", "GOOGLE_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
