"""The relay that the benchmarks and the races rely on."""

import asyncio
import random
import time

import pytest

from tests.support.ports import free_port
from tests.support.relay import Relay


@pytest.fixture
async def relay():
    async def echo_then_close(reader, writer):
        writer.write(await reader.readuntil(b"\n"))
        writer.close()

    async with await asyncio.start_server(echo_then_close, "127.0.0.1", 0, limit=1 << 24) as server:
        with Relay(server.sockets[0].getsockname()[1]) as made:
            yield made


async def test_bytes_arrive_late_whole_and_before_the_close(relay):
    reader, writer = await asyncio.open_connection("127.0.0.1", relay.port)
    relay.set_round_trip(200)
    sent, began = random.Random(1).randbytes(1 << 20).hex().encode() + b"\n", time.monotonic()
    writer.write(sent)
    assert await reader.read() == sent
    assert time.monotonic() - began >= 0.2
    writer.close()


async def test_a_server_that_is_down_closes_the_connection():
    with Relay(free_port()) as relay:
        reader, writer = await asyncio.open_connection("127.0.0.1", relay.port)
        assert await reader.read() == b""
        writer.close()
