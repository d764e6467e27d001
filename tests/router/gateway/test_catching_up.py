"""What was said while no node was listening."""

import pytest

from router.messages.types import mention_of
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_every_platform
from tests.support.scenes import NOTES_NEED_APPROVAL

with_history = pytest.mark.parametrize("platform", ["slack", "discord"])


async def come_back(crew, chat):
    """By now, only history has what was missed."""
    if chat.name == "slack":
        chat.give_up_on_events()
    await crew.start()


@pytest.mark.parametrize("refused", [False, True])
@pytest.mark.parametrize("platform", ["discord"])
async def test_a_mention_in_a_gap_is_answered_once_whether_or_not_the_resume_works(crew, chat, model, refused):
    await crew.start()
    chat.mention(ANN, "hello TOK1")
    await chat.wait_for("DONE1")
    chat.gateway.refuse_resume = refused
    chat.drop_connections()
    said = chat.mention(BEN, "hello TOK2")
    answer = await chat.wait_for("DONE2")
    await crew.quiet()
    assert (answer.chat, answer.thread) == (said.chat, said.thread)
    assert (len(chat.shown), model.calls, chat.gateway.identifies) == (2, 2, 1 + refused)


@with_history
async def test_channels_task_threads_and_known_dms_are_read_back_and_answered_once(crew, chat, model):
    await crew.start()
    chat.dm(ANN, "hello TOK1")
    chat.mention(ANN, "!task first TOK2")
    await chat.wait_for("DONE1")
    result = await chat.wait_for("DONE2")
    await crew.quiet()
    await crew.stop()
    crew.advance(hours=2)
    missed = {3: chat.dm(ANN, "TOK3"), 4: chat.mention(BEN, "TOK4", room=7)}
    missed[5] = chat.reply(ANN, "TOK5", result, mention=True)
    chat.chatter(BEN, "not for the bot TOK6", room=7)
    await come_back(crew, chat)
    for number, said in missed.items():
        answer = await chat.wait_for(f"DONE{number}")
        assert (answer.chat, answer.thread) == (said.chat, said.thread)
    await crew.quiet()
    await crew.stop()
    chat.mention(BEN, "TOK7", room=7)
    await come_back(crew, chat)
    await chat.wait_for("DONE7")
    await crew.quiet()
    assert [len(chat.showing(f"DONE{number}")) for number in range(1, 8)] == [1, 1, 1, 1, 1, 0, 1]
    assert model.calls == 6


@on_every_platform
async def test_neither_a_first_start_nor_the_next_answers_old_history(crew, chat, model):
    chat.mention(ANN, "long ago TOK1")
    crew.advance(hours=1)
    await crew.start()
    await crew.quiet()
    await crew.stop()
    chat.mention(ANN, "just now TOK2")
    await come_back(crew, chat)
    await chat.wait_for("DONE2")
    await crew.quiet()
    assert (len(chat.shown), model.calls) == (1, 1)


@on_every_platform
async def test_a_command_that_is_hours_old_runs_only_when_its_sender_confirms_it(crew, chat):
    await crew.start()
    await crew.stop()
    chat.mention(ANN, "!task deploy TOK1")
    crew.advance(hours=3)
    await come_back(crew, chat)
    question = await chat.wait_for("I only see it now")
    chat.press(BEN, question, "Run it now")
    await chat.wait_for("no such command")
    assert not await crew.db.all("SELECT 1 FROM tasks")
    chat.press(ANN, question, "Run it now")
    await chat.wait_for("DONE1")
    chat.press(ANN, question, "Run it now")
    await until(lambda: len(chat.showing("no such command")) == 2)
    assert await crew.db.column("SELECT id FROM tasks") == [1]


async def test_a_runbook_gets_a_mention_as_it_was_typed_whether_confirmed_or_scheduled(crew, chat):
    await crew.start(runbooks={"greet": {"command": ["echo", "Hello {who}!"], "params": {"who": {}}}})
    crew.clock.advance(hours=2)
    chat.mention(ANN, "!run greet @ben (slack:U2)")
    chat.press(ANN, await chat.wait_for("I only see it now"), "Run it now")
    await chat.wait_for("Hello @ben!")
    assert "who=@ben" in (await crew.ask("/schedule every day 9am /run greet @ben (slack:U2)")).text


@pytest.mark.parametrize("name", ["Ben Ode", "Ben env=prod", 'Ben" env=prod "', "Ben (he/him) env=prod"])
async def test_a_mentioned_persons_name_is_one_argument_whatever_it_holds(crew, chat, name):
    params = {"who": {"pattern": ".+"}, "env": {"default": "staging"}}
    await crew.start(runbooks={"grant": {"command": ["echo", "In {env}, to {who}."], "params": params}})
    chat.mention(ANN, f"!run grant {mention_of(name, 'slack', 'U2')}")
    await chat.wait_for(f"In staging, to @{name.replace('(he/him)', '[he/him]')}.")


@pytest.mark.parametrize("command", ["answer", "deny"])
async def test_a_late_answer_brings_its_file_once_it_is_confirmed(crew, chat, model, command):
    asks = Call("ask_person", question="What broke?") if command == "answer" else Call("save_note", text="Look.")
    model.on("app.log", "I have the log.")
    model.on("look into it", asks)
    await crew.start(approvals=NOTES_NEED_APPROVAL)
    chat.command(ANN, "/task look into it")
    await crew.task(1, "waiting")
    crew.clock.advance(hours=2)
    chat.mention(ADMIN, f"!{command} 1 see the log", files={"app.log": b"It broke."})
    late = await chat.wait_for("I only see it now")
    assert "leaves out" not in late.text and (await crew.task(1)).state == "waiting"
    chat.press(ADMIN, late, "Run it now")
    await crew.task(1, "completed")
    assert "app.log" in model.requests[-1].text
    folder = crew.service.services.folder(1, (await crew.task(1)).created_at).path
    assert [path.read_bytes() for path in folder.rglob("*app.log")] == [b"It broke."]


async def test_a_confirmed_command_that_cannot_use_its_file_says_so(crew, chat):
    await crew.start(runbooks={"greet": {"command": ["echo", "Hello!"]}})
    crew.clock.advance(hours=2)
    chat.mention(ANN, "!run greet", files={"app.log": b"It broke."})
    chat.press(ANN, await chat.wait_for("I only see it now"), "Run it now")
    await chat.wait_for("Hello!")
    await crew.quiet()
    assert len(chat.showing("files and quoted messages were not used")) == 1
