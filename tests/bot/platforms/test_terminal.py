import asyncio
import contextlib
import io
import os
import re
import stat
from pathlib import Path

import pytest

from bot.platforms.terminal import screen
from bot.platforms.terminal.adapter import ADDRESS, Terminal
from router.messages import Button, Card, File
from router.platforms.protocol import Edits, NotSent, Part, Receipt
from tests.bot.platforms.conftest import RecordingInlet, answer
from tests.standins.base import until

HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;title\x07 \x9b31m :smile:"


@pytest.fixture
def platform():
    return "terminal"


def part(text="", **fields):
    return Part("key-1", ADDRESS, text, **fields)


# At the prompt


@pytest.mark.parametrize("keys", ["\x04", "\x03", "/quit\r", "/Exit\r"])
async def test_ways_to_leave(chat, inlet, keys):
    chat.keys.send_text(keys)
    await until(lambda: chat.quits == 1)
    assert inlet.offered == []


async def test_up_arrow_recalls_the_last_line(chat, inlet, dm):
    await until(lambda: chat.display.drawn.count("Ctrl-D") > 1)
    chat.keys.send_text("\x1b[A again\r")
    assert (await inlet.wait_for("again")).text == "opening words again"
    assert stat.S_IMODE(chat.folder.stat().st_mode) == 0o700


async def test_commands_and_their_arguments_are_offered(chat, inlet):
    inlet.suggestions = [("#7 Mend the roof", "7")]
    chat.keys.send_text("/can")
    await until(lambda: "Cancel a task" in chat.display.drawn)
    chat.keys.send_text("cel ")
    await until(lambda: "#7 Mend the roof" in chat.display.drawn)


async def test_label_replies_to_its_message(chat, adapter, inlet):
    first = await adapter.send(part("first"))
    await adapter.send(part("second"))
    chat.dm(1, ">9 to nothing")
    chat.reply(1, "and then?", chat.shown[0])
    message = await inlet.wait_for("and then?")
    assert (message.text, message.reply_to) == ("and then?", first.message_id)
    assert inlet.messages == [message] and "no message [9]" in chat.printed


@pytest.mark.parametrize(
    ("question", "is_reply"),
    [
        (part("Which?", buttons=(Button("Red", "/answer 4 red"),)), True),
        (part("Which? Use /answer 4", notify=True), True),
        (part("Help: /answer replies to a question"), False),
        (part("Done", notify=True), False),
    ],
)
async def test_only_the_line_right_after_a_question_answers_it(chat, adapter, inlet, question, is_reply):
    receipt = await adapter.send(question)
    chat.dm(1, "blue")
    chat.dm(1, "something else")
    await inlet.wait_for("something else")
    assert [message.reply_to for message in inlet.messages] == [receipt.message_id if is_reply else "", ""]


async def test_question_does_not_take_a_half_typed_line(chat, adapter, inlet):
    chat.keys.send_text("half")
    await until(lambda: "half" in chat.display.drawn)
    await adapter.send(part("Which? Use /answer 4", notify=True))
    chat.keys.send_text(" typed\r")
    assert (await inlet.wait_for("half typed")).reply_to == ""


async def test_card_is_printed_once_and_changes_in_the_toolbar_until_finished(chat, adapter, inlet):
    assert isinstance(adapter, Edits)
    receipt = await adapter.send(part(card=Card("#7 Roof", "queued")))
    await adapter.edit(receipt, part(card=Card("#7 Roof", "working", (("Step", "sawing"),))))
    await until(lambda: "sawing" in chat.display.drawn)
    await adapter.edit(receipt, part(card=Card("#7 Roof", "good")))
    chat.display.drawn = ""
    await adapter.send(part("Mended"))
    await until(lambda: "Ctrl-D" in chat.display.drawn)
    assert "Roof" not in chat.display.drawn
    assert chat.printed.count("Roof") == 1 and "sawing" not in chat.printed


@pytest.mark.parametrize("ends_first", [True, False])
async def test_card_of_work_that_goes_on_leaves_no_stale_state_behind(chat, adapter, inlet, ends_first):
    chat.settled = False
    pending = part(card=Card("#7 Roof", "queued", (("State", "pending"),)), buttons=(Button("Cancel", "/cancel 7"),))
    receipt = await adapter.send(pending)
    await until(lambda: "pending" in chat.display.drawn)
    steps = [adapter.send(part("Mended", notify=True)), adapter.edit(receipt, part(card=Card("#7 Roof", "good")))]
    for step in reversed(steps) if ends_first else steps:
        await step
    await adapter.close()
    assert chat.printed == "[1] #7 Roof\n[2] Mended\n"


async def test_card_of_work_that_comes_to_rest_is_printed_as_it_then_stands(chat, adapter, inlet):
    chat.settled = False
    receipt = await adapter.send(part(card=Card("#7 Roof", "working", (("Step", "sawing"),))))
    stuck = Card("#7 Roof", "queued", (("Note", "No model"),))
    await adapter.edit(receipt, part(card=stuck, buttons=(Button("Cancel", "/cancel 7"),)))
    chat.settled = True
    shown = await chat.wait_for("Note: No model")
    assert shown.buttons == {"Cancel": "/cancel 7"} and "sawing" not in chat.printed


async def test_streamed_answer_shows_live_and_is_printed_once_and_whole(chat, adapter, dm, monkeypatch):
    monkeypatch.setattr(screen, "QUIET_SECONDS", 1000)
    chat.settled = False
    receipt = await adapter.send(answer(dm, "It"))
    await adapter.edit(receipt, answer(dm, "It could be"))
    await until(lambda: "could be" in chat.display.drawn)
    await adapter.send(answer(dm, "Meanwhile", notify=True))
    await adapter.edit(receipt, answer(dm, "It could be **42**"))
    chat.settled = True
    await chat.wait_for("42")
    await adapter.edit(receipt, answer(dm, "It could be **42**"))
    await adapter.close()
    assert [shown.text.strip() for shown in chat.shown] == ["Meanwhile", "It could be 42"]


async def test_text_that_grows_after_it_was_printed_adds_only_its_new_lines(chat, adapter):
    receipt = await adapter.send(part("one"))
    await adapter.edit(receipt, part("one\ntwo"))
    assert chat.printed == "[1] one\n[1] continued\ntwo\n"


async def test_message_from_an_earlier_run_can_be_edited(chat, adapter):
    await adapter.edit(Receipt("earlier-4", "local"), part("the rest"))
    assert chat.printed == "[1] the rest\n"


async def test_escape_sequences_and_rich_markup_stay_text(chat, adapter, inlet):
    await adapter.send(part(f"{HOSTILE}\n```sh\n{HOSTILE}\n```", buttons=(Button(HOSTILE, "/x"),)))
    await adapter.send(part(card=Card(HOSTILE, "working", (("Step", HOSTILE),), (HOSTILE,))))
    await until(lambda: "Step" in chat.display.drawn)
    assert chat.printed.count("[bold red]x[/] ␛[2J␛]0;title␇ \ufffd31m :smile:") == 6
    assert not re.search("[\x1b\x07\x9b]", chat.printed + chat.display.drawn)


@pytest.mark.parametrize("name", ["../../.bashrc", "..", "", "-rf \x1b[2J", "🚀" * 300, "界" * 300 + ".pdf"])
async def test_file_is_saved_privately_under_a_safe_name(chat, adapter, name):
    await adapter.send(part(file=File(name, "text/plain", b"data")))
    path = Path(chat.printed.removeprefix("[1] Saved ").strip())
    assert path.read_bytes() == b"data" and path.parent.parent == chat.folder / "files"
    assert re.fullmatch(r"\w[\w.-]*", path.name)
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


async def test_file_that_cannot_be_saved_is_not_sent(chat, adapter):
    chat.folder.touch()
    with pytest.raises(NotSent, match="cannot save"):
        await adapter.send(part(file=File("a", "text/plain", b"")))


# Piped


class Piped:
    def __init__(self, stdin):
        self.inlet, self.stdout, self.quit = RecordingInlet(), io.StringIO(), asyncio.Event()
        self.answered = self.polls = 0
        self.terminal = Terminal(self.settled, self.quit.set, stdin=stdin, stdout=self.stdout)

    async def settled(self):
        self.polls += 1
        return self.answered >= len(self.inlet.messages)

    async def several_polls(self):
        enough = self.polls + 3
        await until(lambda: self.polls >= enough)


@contextlib.asynccontextmanager
async def piped(source):
    with open(source, "rb") as stdin:
        run = Piped(stdin)
        task = asyncio.create_task(run.terminal.listen(run.inlet))
        try:
            yield run
        finally:
            task.cancel()
            await asyncio.wait([task])


def pipe_of(data):
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    return reader


async def test_each_piped_line_waits_for_its_answer():
    async with piped(pipe_of(b"one\ntwo")) as run:
        for count in (1, 2):
            await run.inlet.wait_for(["one", "two"][count - 1])
            await run.several_polls()
            assert len(run.inlet.messages) == count and not run.quit.is_set()
            receipt = await run.terminal.send(part("Thinking"))
            await run.terminal.edit(receipt, part(f"**Answer** `{count}`"))
            run.answered = count
        await run.quit.wait()
        assert run.stdout.getvalue() == "[1] Answer 1\n[2] Answer 2\n"


@pytest.mark.parametrize(
    ("data", "texts"),
    [
        (b"\xef\xbb\xbf/help\r\n\r\n  \r\ncaf\xc3\xa9\r\n", ["/help", "café"]),
        (b"bad \xff byte", ["bad \ufffd byte"]),
        (b"one\n/quit\ntwo\n", ["one"]),
    ],
)
async def test_file_is_read_as_people_save_it_with_new_ids_each_run(tmp_path, data, texts):
    (tmp_path / "input").write_bytes(data)
    ids = set()
    for _ in range(2):
        async with piped(tmp_path / "input") as run:
            run.answered = len(texts)
            await run.quit.wait()
        assert [message.text for message in run.inlet.messages] == texts
        ids |= {message.id for message in run.inlet.messages}
    assert len(ids) == 2 * len(texts)


async def test_empty_input_waits_for_earlier_work_and_prints_plainly(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    async with piped(os.devnull) as run:
        run.answered = -1
        await run.several_polls()
        card = Card("#7 Roof", "working", (("Owner", "ada"),))
        await run.terminal.send(part(card=card, buttons=(Button("Cancel", "/cancel 7"),)))
        await run.terminal.send(part("**long** " * 99 + "end"))
        assert not run.quit.is_set()
        run.answered = 0
        await run.quit.wait()
    assert run.stdout.getvalue() == f"[1] #7 Roof\n[2] {'long ' * 99}end\n"


async def test_closed_output_ends_the_chat_and_keeps_the_reply():
    reader, writer = os.pipe()
    os.close(reader)
    quit = asyncio.Event()
    with open(os.devnull) as stdin, contextlib.suppress(BrokenPipeError), open(writer, "w") as stdout:
        terminal = Terminal(RecordingInlet().open.wait, quit.set, stdin=stdin, stdout=stdout)
        with pytest.raises(NotSent):
            await terminal.send(part("hello"))
    assert quit.is_set()
