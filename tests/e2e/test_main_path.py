"""A task posted in a chat is claimed, done and answered in its thread."""

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN, BEN, STRANGER
from tests.support.marks import on_both_stores, on_every_platform


def in_thread_of(answer, card):
    return answer.chat == card.chat and card.id in (answer.thread, answer.reply_to)


@on_both_stores
@on_every_platform
async def test_a_task_is_confirmed_done_in_the_sandbox_and_answered_in_its_thread(crew, chat, model, bubblewrap):
    model.on(
        "count the words",
        Call("write_file", path="notes.txt", content="one two"),
        Call("edit_file", path="notes.txt", old_text="two", new_text="two three"),
        Call("bash", command="wc -w < notes.txt"),
        lambda request: f"There are {request.result.strip()} words.",
    )
    await crew.start()
    said = chat.command(ANN, "/task count the words")
    card, answer = await chat.wait_for("#1 count the words"), await chat.wait_for("There are 3 words.")
    assert card.chat == said.chat
    assert in_thread_of(answer, card)
    assert answer.pings == {chat.user(ANN)}
    await until(lambda: "completed" in card.text and "mate-1" in card.text)
    assert (card.buttons, card.pings) == ({}, set())


@on_every_platform
async def test_the_lead_answers_a_dm_and_a_mention_where_they_were_asked(crew, chat, model):
    await crew.start()
    dm, mention = chat.dm(ANN, "hello TOK1"), chat.mention(BEN, "hello TOK2")
    for said, text in ((dm, "DONE1"), (mention, "DONE2")):
        answer = await chat.wait_for(text)
        assert (answer.chat, answer.thread) == (said.chat, said.thread)
    await crew.quiet()
    assert (len(chat.shown), model.calls) == (2, 2)
    assert f'<channel:{chat.name} sender="' in model.requests[0].inputs[0]


@on_every_platform
async def test_strangers_bots_and_chatter_cost_nothing(crew, chat, model):
    await crew.start()
    chat.mention(STRANGER, "hello TOK1")
    chat.mention(BEN, "hello TOK2", bot=True)
    chat.chatter(ANN, "hello TOK3")
    chat.malformed()
    chat.mention(ANN, "hello TOK4")
    await chat.wait_for("DONE4")
    await crew.quiet()
    assert (len(chat.shown), model.calls) == (1, 1)
