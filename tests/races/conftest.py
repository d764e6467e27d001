from contextlib import AsyncExitStack

import pytest
from structlog.testing import capture_logs

from tests.races.nodes import Nodes
from tests.support.crew import stand_in
from tests.support.relay import Relay


@pytest.fixture
def store():
    return "postgres"


@pytest.fixture
async def nodes(tmp_path, store_url, server, model, clock):
    """Not yet started: `await nodes.start(**config)`. Nothing may break or deadlock, even if it then recovers."""
    logged_before = len(server.log) if server else 0
    async with AsyncExitStack() as stack:
        entries = stack.enter_context(capture_logs())
        chats = [await stack.enter_async_context(stand_in(name)) for name in ("slack", "telegram", "discord")]
        relay = stack.enter_context(Relay(server.port)) if server else None
        stack.push_async_callback((made := Nodes(tmp_path, store_url, model, chats, clock, relay=relay)).close)
        yield made
        assert [entry for entry in entries if entry["log_level"] in ("error", "exception")] == []
    assert not server or "deadlock detected" not in server.log[logged_before:], server.log[logged_before:]
