"""What each conversation knows: threads, spaces, notes and `/new`."""

import json
from datetime import datetime

import pytest

from agents.knowledge import notes
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN, BEN, VIEWER, stand_in
from tests.support.marks import on_both_stores
from tests.support.scripts import Gate, echo

pytestmark = on_both_stores


async def exchange(chat, model, said, number):
    """The request that answered `TOK<number>`, once the answer is where it was asked."""
    answer = await chat.wait_for(f"DONE{number}")
    assert (answer.chat, answer.thread) == (said.chat, said.thread)
    return model.asked(f"TOK{number}")[0]


async def test_a_result_goes_only_to_the_thread_that_asked_and_a_follow_up_knows_it(crew, chat, model):
    model.on("please investigate", Call("post_task", text="dig in"), "Posted.", agent="lead")
    model.on("dig in", gate := Gate("The cause is DNS."), agent="teammate")
    await crew.start()
    a = chat.mention(ANN, "please investigate")
    await gate.reached()
    b = chat.mention(BEN, "TOK1")
    assert "investigate" not in (await exchange(chat, model, b, 1)).text
    gate.open()
    await chat.wait_for("The cause is DNS.")
    assert "The cause is DNS." in (await exchange(chat, model, chat.reply(ANN, "why? TOK2", a, mention=True), 2)).text
    assert "DNS" not in (await exchange(chat, model, chat.reply(BEN, "TOK3", b, mention=True), 3)).text
    assert [shown.thread for shown in chat.showing("DNS")] == [a.thread]


async def test_the_lead_hears_how_its_task_ended_until_new_starts_afresh(crew, chat, model):
    model.on("please investigate", Call("post_task", text="dig in"), "Posted.", agent="lead")
    model.on("dig in", "The cause is DNS.", agent="teammate")
    await crew.start()
    chat.dm(ANN, "please investigate")
    await chat.wait_for("The cause is DNS.")
    assert "The cause is DNS." in (await exchange(chat, model, chat.dm(ANN, "TOK1"), 1)).text
    await crew.ask("/notes add staging is in eu-west", room=None)
    assert "afresh" in (await crew.ask("/new", room=None)).text
    fresh = await exchange(chat, model, chat.dm(ANN, "TOK2"), 2)
    assert len(fresh.messages) == 1 and "DNS" not in fresh.text and "eu-west" in fresh.text
    assert await crew.db.all("SELECT 1 FROM steps WHERE content LIKE '%please investigate%'")


async def test_notes_last_reach_every_agent_of_their_space_and_can_be_deleted(crew, chat, model):
    model.on("remember this", Call("save_note", text="staging is in eu-west"), "Noted.")
    await crew.start()
    thread = chat.mention(ANN, "remember this")
    await chat.wait_for("Noted.")
    await crew.restart()
    assert "eu-west" in (await crew.ask("/notes", VIEWER)).text
    assert "eu-west" in (await exchange(chat, model, chat.mention(BEN, "!task TOK1"), 1)).text
    assert "eu-west" not in (await exchange(chat, model, chat.mention(BEN, "TOK2", room=1), 2)).text
    await exchange(chat, model, chat.reply(ANN, "TOK3", thread, mention=True), 3)
    assert "no note 1 here" in (await crew.ask("/notes delete 1", room=1)).text
    assert "Only a member" in (await crew.ask("/notes delete 1", VIEWER)).text
    assert "Deleted note 1" in (await crew.ask("/notes delete 1", BEN)).text
    assert "eu-west" not in (await exchange(chat, model, chat.mention(BEN, "TOK4"), 4)).text
    assert (
        "The facts have changed" in (await exchange(chat, model, chat.reply(ANN, "TOK5", thread, mention=True), 5)).text
    )


async def test_notes_are_short_and_few(crew):
    await crew.configure()
    assert "500 characters" in (await crew.operator("/notes add " + "x" * 501)).text
    answers = [await crew.operator(f"/notes add fact {number}") for number in range(notes.MAX_NOTES + 1)]
    assert [answer.refused for answer in answers] == [False] * notes.MAX_NOTES + [True]
    assert "fact 49" in (await crew.operator("/notes page:4")).text


async def test_large_output_is_cut_and_kept_whole_in_a_file(crew, chat, model, bubblewrap):
    model.on("count", Call("bash", command="seq 50000"), "Counted.")
    await crew.start()
    chat.command(ANN, "/task count")
    await chat.wait_for("Counted.")
    (kept,) = (crew.folder / "workspace").glob("tasks/*/output/*")
    assert len(model.requests[-1].result) < 17_000 and kept.name in model.requests[-1].result
    assert kept.read_text().split() == [str(number) for number in range(1, 50_001)]


@pytest.fixture
async def telegram():
    async with stand_in("telegram") as server:
        yield server
    assert server.violations == []


def joined(chat, telegram, **more):
    return {"ops": {"chats": [f"slack:{chat.room(0)}", f"telegram:{telegram.room(0)}"], **more}}


@pytest.mark.parametrize("sharing", ["nothing", "board", "context"])
async def test_a_space_shares_a_board_and_if_chosen_one_context(telegram, crew, chat, model, sharing):
    crew.add_chat(telegram)
    await crew.start(spaces={} if sharing == "nothing" else joined(chat, telegram, merge_context=sharing == "context"))
    await exchange(chat, model, chat.mention(ANN, "!task from slack TOK1"), 1)
    await exchange(chat, model, chat.mention(ANN, "a rumour TOK2"), 2)
    heard = await exchange(telegram, model, telegram.mention(BEN, "TOK3"), 3)
    assert ("a rumour" in heard.text) == ("<channel:slack " in heard.text) == (sharing == "context")
    assert "<channel:telegram " in heard.inputs[-1]
    assert ("from slack" in (await crew.ask("/tasks", chat=telegram)).text) == (sharing != "nothing")
    inbox = (await crew.ask("/inbox", chat=telegram)).text
    assert "[telegram]" in inbox and ("[slack]" in inbox) == (sharing != "nothing")
    assert "rumour" not in (await exchange(chat, model, chat.mention(ANN, "TOK4", room=1), 4)).text
    assert not chat.showing("DONE3") and not telegram.showing("DONE2")


async def test_in_a_merged_context_each_of_two_overlapping_requests_keeps_its_origin(telegram, crew, chat, model):
    model.on("slow one", gate := Gate(Call("post_task", text="job TOK1")), echo, agent="lead")
    crew.add_chat(telegram)
    await crew.start(spaces=joined(chat, telegram, merge_context=True))
    first = chat.mention(ANN, "slow one")
    await gate.reached()
    second = telegram.mention(BEN, "TOK2")
    await until(lambda: crew.db.all("SELECT 1 FROM inbox WHERE content LIKE '%TOK2'"))
    gate.open()
    await exchange(chat, model, first, 1)
    await exchange(telegram, model, second, 2)
    await crew.quiet()
    assert len(telegram.shown) == 1


async def test_the_command_line_exports_inbox_and_outbox_as_jsonl(crew, real, chat):
    await crew.start()
    chat.dm(ANN, 'two\nlines, "quoted", naïve 😀 TOK1')
    await chat.wait_for("DONE1")
    await crew.quiet()
    for box, content in (("inbox", 'two\nlines, "quoted", naïve 😀 TOK1'), ("outbox", "DONE1")):
        code, output, errors = await real.cli(box, "--jsonl")
        (row,) = map(json.loads, output.splitlines())
        assert (code, errors) == (0, "")
        assert (row["content"], row["channel"], row["chat"]) == (content, "slack", chat.dm_chat(ANN))
        assert row["from"] and datetime.fromisoformat(row["timestamp"]).tzinfo
