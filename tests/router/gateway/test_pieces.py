"""Which messages are joined into one."""

import asyncio

import pytest

from router.gateway import pieces
from router.gateway.pieces import Joiner, join
from router.messages import Address, Message, Sender


def said(text, more="", *, user="ann", time=0, **fields):
    return Message(text or f"item {time}", Address("slack", "", "C1"), Sender(user), time, text, more=more, **fields)


@pytest.fixture
def stored():
    return []


@pytest.fixture
def joiner(stored, monkeypatch):
    async def store(bundle):
        stored.append(join(bundle))

    monkeypatch.setattr(pieces, "WAIT_SECONDS", 0.01)
    return Joiner(store)


@pytest.mark.parametrize(
    ("messages", "texts"),
    [
        ([said("a", "text"), said("a", "text"), said("b", "text"), said("c"), said("d")], ["a\nb\nc", "d"]),
        ([said("a", "text"), said("x", user="ben"), said("b")], ["x", "a\nb"]),
        ([said("a", "text"), said("/cancel 1", source="command"), said("b")], ["a", "/cancel 1", "b"]),
        ([said("a", "text"), said("later", time=60)], ["a", "later"]),
        ([said("", "items"), said("", "items", time=1), said("/task see", time=1, source="command")], ["/task see"]),
        ([said("caption", "items"), said("", "items"), said("next")], ["caption", "next"]),
    ],
)
async def test_only_pieces_of_one_thing_are_joined_and_order_is_kept(joiner, stored, messages, texts):
    await asyncio.gather(*map(joiner.accept, messages))
    assert [message.text for message in stored] == texts


async def test_piece_that_comes_too_late_is_still_for_the_bot(joiner, stored):
    for message in (said("a", "text"), said("b", addressed=False), said("c", addressed=False)):
        await joiner.accept(message)
    assert [message.addressed for message in stored] == [True, True, False]


async def test_piece_is_not_taken_as_stored_if_its_first_was_not(joiner, stored):
    first, second = (asyncio.create_task(joiner.accept(said(text, "text"))) for text in "ab")
    await asyncio.sleep(0)
    first.cancel()
    await second
    assert [message.text for message in stored] == ["b"]
