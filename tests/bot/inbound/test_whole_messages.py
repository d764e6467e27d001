"""Whatever a person can see in a message, or points at, reaches the agent that does the work."""

import re

import pytest

from agents.upkeep import retention
from tests.standins.base import until
from tests.standins.model import Call
from tests.standins.slack_api import BOT_USER
from tests.support.crew import ANN, BEN, STRANGER
from tests.support.scripts import Gate

FORWARDED = {"type": "hidden_user", "date": 1, "sender_user_name": "Kim"}


def on(*platforms):
    return pytest.mark.parametrize("platform", platforms)


def untrusted(request):
    return "\n".join(re.findall(r"<untrusted.*?</untrusted>", "\n".join(request.inputs), re.DOTALL))


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine must not part two pieces. A last piece ends the wait."""
    monkeypatch.setattr("router.gateway.pieces.WAIT_SECONDS", 30)
    monkeypatch.setattr("router.gateway.pieces.APART_SECONDS", 300)


@on("slack", "discord")
async def test_files_earlier_in_a_thread_are_given_once_and_any_left_out_are_named(crew, chat, model):
    await crew.start()
    root = chat.say(BEN, chat.room(0), "disk trouble", files={"smart.txt": b"Reallocated sectors: 812"})
    if chat.name == "discord":
        chat.add_thread(root.chat, root.id)
    chat.reply(BEN, "more", root, files={f"part{n}.txt": b"x" for n in range(10)})
    chat.reply(ANN, "what does the file say? TOK1", root, mention=True)
    await chat.wait_for("DONE1")
    assert "Reallocated sectors: 812" in (seen := untrusted(model.requests[-1])) and "part9.txt is left out" in seen
    chat.reply(ANN, "and now? TOK2", root, mention=True)
    await chat.wait_for("DONE2")
    assert model.requests[-1].text.count("Reallocated") == 1 and "smart.txt is file" in model.requests[-1].inputs[-1]


async def test_table_pasted_into_slack_is_read(crew, chat, model):
    await crew.start()
    rich = {
        "type": "rich_text",
        "elements": [{"type": "rich_text_section", "elements": [{"type": "text", "text": "Host"}]}],
    }
    rows = [
        [rich, {"type": "raw_text", "text": "Used"}],
        [{"type": "raw_text", "text": cell} for cell in ("db<1>", "97%")],
    ]
    chat.say(
        ANN, chat.room(0), f"<@{BOT_USER}> TOK1", attachments=[{"id": 1, "blocks": [{"type": "table", "rows": rows}]}]
    )
    await chat.wait_for("DONE1")
    assert "Host | Used\ndb<1> | 97%" in model.requests[0].inputs[0]


@on("telegram")
async def test_rich_message_on_telegram_is_read(crew, chat, model):
    await crew.start()
    words = [{"type": "mention", "text": "@Crew_bot", "username": "Crew_bot"}, " ", {"type": "bold", "text": "TOK1"}]
    cells = [
        [{"text": cell, "align": "left", "valign": "top"} for cell in row] for row in (("Host", "Used"), ("db1", "97%"))
    ]
    link = {"type": "paragraph", "text": {"type": "url", "text": "graph", "url": "https://example.com/g"}}
    blocks = [
        {"type": "paragraph", "text": words},
        {"type": "table", "cells": cells},
        {"type": "list", "items": [{"label": "1.", "blocks": [link]}]},
    ]
    chat.post(ANN, chat.room(0), "", rich_message={"blocks": blocks})
    await chat.wait_for("DONE1")
    assert "\nTOK1\nHost | Used\ndb1 | 97%\n1. graph (https://example.com/g)\n" in model.requests[0].inputs[0]


@on("slack", "telegram", "discord", "whatsapp")
async def test_task_gets_the_message_that_its_command_points_at(crew, chat, model, monkeypatch):
    monkeypatch.setattr("router.gateway.pieces.WAIT_SECONDS", 0)
    await crew.start()
    words, files = "checkout gives 502 since noon", {"nginx.log": b"upstream timed out"}
    if chat.name == "whatsapp":
        earlier = chat.dm(ANN, words, files=files)
        await chat.wait_for("OK")
    else:
        earlier = (chat.post if chat.name == "telegram" else chat.say)(BEN, chat.room(0), words, files=files)
    chat.reply(ANN, "/task look into this TOK1", earlier, mention=True)
    await chat.wait_for("DONE1")
    seen = untrusted(model.asked("TOK1", "teammate")[0])
    assert words in seen and "upstream timed out" in seen


@on("telegram")
@pytest.mark.parametrize("how", ["reply", "command", "forward"])
async def test_answer_brings_its_files_and_what_it_forwards(crew, chat, model, how):
    model.on("find the fault", lambda asked: "Thanks." if asked.results else Call("ask_person", question="Which log?"))
    await crew.start()
    chat.command(ANN, "/task find the fault", room=None)
    question, files = await crew.recorded(await chat.wait_for("Which log?")), {"app.log": b"out of memory"}
    if how == "forward":
        chat.post(ANN, chat.dm_chat(ANN), "out of memory", forward_origin=FORWARDED)
    else:
        chat.reply(ANN, "/answer 1 this one" if how == "command" else "this one", question, files=files)
    await crew.task(1, "completed")
    assert "out of memory" in untrusted(model.requests[-1])


@on("slack", "telegram")
@pytest.mark.parametrize("where", ["group", "group, mention last", "dm"])
async def test_paste_split_in_two_is_one_request(crew, chat, model, where):
    await crew.start()
    first, second = {"group": (chat.mention, chat.chatter), "dm": (chat.dm, chat.dm)}.get(
        where, (chat.chatter, chat.mention)
    )
    pieces = [first(ANN, "INFO fine\n" * 400), second(ANN, "FATAL no space TOK1")]
    await chat.wait_for("DONE1")
    if where == "group":
        chat.edit(pieces[1], "TOK2", mention=True)
    chat.redeliver(pieces[1])
    await crew.quiet()
    [request] = model.requests
    assert "INFO fine\n" * 400 + "FATAL no space" in request.inputs[0] and len(chat.shown) == 1


@on("telegram")
async def test_album_with_a_caption_is_one_request(crew, chat, model):
    await crew.start()
    chat.mention(ANN, "compare TOK1", files={"a.txt": b"apples", "b.txt": b"pears"})
    await chat.wait_for("DONE1")
    assert "apples" in model.requests[0].text and "pears" in model.requests[0].text


@on("telegram")
async def test_forward_just_after_a_mention_is_meant_for_the_bot(crew, chat, model):
    await crew.start()
    chat.mention(ANN, "what is this? TOK1")
    await chat.wait_for("DONE1")
    chat.post(BEN, chat.room(0), "a joke", forward_origin=FORWARDED)
    chat.post(ANN, chat.room(0), "/cancel 1 TOK2", forward_origin=FORWARDED)
    await chat.wait_for("DONE2")
    assert "Forwarded from Kim:\n/cancel 1" in untrusted(model.requests[-1]) and not model.asked("a joke")


@on("telegram")
@pytest.mark.parametrize("room", [0, None])
async def test_forward_just_after_a_task_command_goes_to_that_task(crew, chat, model, room):
    await crew.start()
    said = chat.command(ANN, "/task look into this TOK1", room=room)
    await chat.wait_for("DONE1")
    chat.post(ANN, said.chat, "502 since noon", forward_origin=FORWARDED)
    [request] = await until(lambda: [each for each in model.requests if "502 since noon" in untrusted(each)])
    assert request.agent == "teammate"


@on("telegram")
async def test_comment_that_comes_with_its_forward_gets_one_answer(crew, chat, model):
    await crew.start()
    now = chat.now()
    chat.now = lambda: now
    said = chat.mention(ANN, "what is this? TOK1")
    chat.post(ANN, said.chat, "502 since noon", forward_origin=FORWARDED)
    await chat.wait_for("DONE1")
    assert "502 since noon" in untrusted(model.requests[0])


@on("discord")
async def test_linked_message_is_read_only_in_its_own_channel(crew, chat, model, monkeypatch):
    monkeypatch.setattr("bot.platforms.discord.linked.SECONDS", 30)
    await crew.start()
    near = chat.say(BEN, chat.room(0), "502 since noon", files={"nginx.log": b"upstream timed out"})
    far = chat.say(BEN, chat.room(1), "salaries")
    links = [f"https://discord.com/channels/1/{at}" for at in (f"{near.chat}/{near.id}", f"{far.chat}/{far.id}")]
    chat.mention(ANN, f"TOK1 {' '.join(links)} https://discord.com/channels/1/{near.chat}/1")
    await chat.wait_for("DONE1")
    seen = untrusted(model.requests[0])
    assert "502 since noon" in seen and "upstream timed out" in seen and "salaries" not in model.requests[0].text
    assert "in another channel" in seen and seen.count("was not read") == 2


@pytest.mark.parametrize(("command", "mention"), [("", True), ("", False), ("!answer 1 ", False)])
async def test_answer_brings_the_files_of_its_thread(crew, chat, model, command, mention):
    model.on("find the fault", lambda asked: "Thanks." if asked.results else Call("ask_person", question="Which log?"))
    await crew.start()
    chat.command(ANN, "/task find the fault")
    question = await chat.wait_for("Which log?")
    chat.reply(STRANGER, "mine", question, files={"app.log": b"out of memory"})
    chat.reply(
        ANN, f"{command}the one above, as in https://example.slack.com/archives/C1/p12", question, mention=mention
    )
    await crew.task(1, "completed")
    assert "out of memory" in (seen := untrusted(model.requests[-1])) and "did not pass on the linked" in seen


@on("slack", "discord")
@pytest.mark.parametrize(("reads", "words"), [(5, "out of memory"), (0, "thread were not read")])
async def test_steer_without_a_mention_brings_its_thread_or_says_so(crew, chat, model, monkeypatch, reads, words):
    monkeypatch.setattr("bot.inbound.to_agents.MAX_THREAD_READS", reads)
    model.on("find the fault", gate := Gate("Nothing found."), "Found.")
    await crew.start()
    said = chat.mention(ANN, "/task find the fault")
    await gate.reached()
    await chat.wait_for("#1")
    chat.reply(STRANGER, "mine", said, files={"app.log": b"out of memory"})
    chat.reply(ANN, "see the log above", said)
    await until(lambda: crew.db.all("SELECT 1 FROM inbox WHERE mailbox = 'task'"))
    gate.open()
    await crew.task(1, "completed")
    assert words in untrusted(model.requests[-1])


@on("discord")
async def test_steer_without_a_mention_brings_what_it_links_to(crew, chat, model, monkeypatch):
    monkeypatch.setattr("bot.platforms.discord.linked.SECONDS", 30)
    model.on("find the fault", gate := Gate("Nothing found."), "Found.")
    await crew.start()
    earlier = chat.say(BEN, chat.room(0), "502 since noon", files={"nginx.log": b"upstream timed out"})
    said = chat.mention(ANN, "/task find the fault")
    await gate.reached()
    await chat.wait_for("#1")
    chat.reply(ANN, f"see https://discord.com/channels/1/{earlier.chat}/{earlier.id}", said)
    await until(lambda: crew.db.all("SELECT 1 FROM inbox WHERE mailbox = 'task'"))
    gate.open()
    await crew.task(1, "completed")
    assert "502 since noon" in (seen := untrusted(model.requests[-1])) and "upstream timed out" in seen


@on("slack", "telegram")
@pytest.mark.parametrize("words", ["/run look", "/schedule in 60 days /run look", "/schedule in 60 days TOK1", "later"])
async def test_runbook_and_schedule_give_their_teammate_what_they_point_at(crew, chat, model, words):
    model.on("later", Call("schedule_task", when="in 60 days", text="TOK1"), "Runs once.", agent="lead")
    await crew.start(runbooks={"look": {"steps": [{"name": "read", "agent": "TOK1"}]}})
    say = chat.post if chat.name == "telegram" else chat.say
    chat.reply(ANN, words, say(BEN, chat.room(0), "502 since noon", files={"a.log": b"timed out"}), mention=True)
    if words != "/run look":
        await chat.wait_for("Runs once")
        await crew.quiet()
        crew.advance(days=59)
        await retention.prune(crew.db, crew.config.retention, crew.config.team.workspace)
        crew.advance(days=1)
    [request] = await until(lambda: model.asked("TOK1", "teammate"))
    assert "502 since noon" in untrusted(request) and "timed out" in untrusted(request)


@on("telegram")
@pytest.mark.parametrize("words", ["/run plain", "/schedule in 2 days /run plain"])
async def test_person_is_told_when_no_teammate_will_read_their_file(crew, chat, words):
    await crew.start(runbooks={"plain": {"command": ["true"]}})
    chat.dm(ANN, words, files={"a.log": b"timed out"})
    await chat.wait_for("files and quoted messages were not used")


@on("slack", "telegram", "discord")
async def test_edit_that_adds_the_mention_is_answered_once(crew, chat, model):
    await crew.start()
    said = chat.chatter(ANN, "is staging up?")
    chat.edit(said, "is staging up? TOK1", mention=True)
    await chat.wait_for("DONE1")
    chat.edit(said, "is staging up? TOK2", mention=True)
    old = chat.chatter(ANN, "long ago")
    crew.advance(days=8)
    chat.edit(old, "TOK3", mention=True)
    chat.mention(ANN, "TOK4")
    await chat.wait_for("DONE4")
    await crew.quiet()
    assert [shown.text for shown in chat.shown] == ["DONE1", "DONE4"]


@on("whatsapp")
async def test_what_cannot_be_read_is_named(crew, chat, model):
    await crew.start()
    chat.post(ANN, "audio", {"id": chat._keep(b"OggS\0"), "mime_type": "audio/ogg; codecs=opus", "voice": True})
    chat.post(ANN, "unsupported", {"type": "poll"})
    chat.post(ANN, "sticker", {"id": "1", "mime_type": "image/webp"})
    await until(lambda: len(chat.shown) == 3)
    assert "[sticker]" in model.requests[-1].text
    assert "can listen to" in model.requests[-1].text and "poll, which WhatsApp does not" in model.requests[-1].text
