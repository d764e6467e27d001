import asyncio

import pytest

from tests.chaos.nodes import Cluster


@pytest.fixture
async def cluster(tmp_path, store_url, model, chat, clock):
    """Real nodes with leases of a few seconds: `await cluster.configure(...)`, then `cluster.add(...)` for each."""
    yield (made := Cluster(tmp_path, store_url, model, [chat], clock, lease_scale=0.3))
    await made.close()


@pytest.fixture
def gate(model):
    """The model answers `slow work` with `Finished.` once this is set."""
    opened = asyncio.Event()

    async def answer(_):
        await opened.wait()
        return "Finished."

    model.on("slow work", answer)
    return opened
