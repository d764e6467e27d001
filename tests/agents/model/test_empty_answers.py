"""A model that ends its turn without a word."""

import pytest

from tests.standins.model import Call, Stop
from tests.support.crew import ANN

SAID = "The certificate expires on 9 March."
NOTE, LOOK = Call("save_note", text="It expires on 9 March."), Call("read_file", path="a")


@pytest.mark.parametrize(
    ("steps", "calls"),
    [
        ([Stop("tool_use", SAID, NOTE), ""], 2),
        (["", SAID], 2),
        ([Stop("tool_use", "Let me look.", LOOK), "", SAID], 3),
        ([Stop("tool_use", SAID, LOOK), ""], 3),
    ],
    ids=["beside a note", "nothing at first", "only announced", "nothing more even when asked"],
)
async def test_the_person_gets_what_the_model_had_to_say(crew, chat, model, steps, calls):
    model.on("job", *steps)
    await crew.start()
    chat.command(ANN, "/task job")
    assert ((await crew.task(1, "completed")).result, model.calls) == (SAID, calls)


async def test_silence_is_a_failure_and_never_brings_back_an_earlier_turns_words(crew, chat, model):
    model.on("first", Stop("tool_use", SAID, NOTE), "")
    model.on("second", "")
    await crew.start()
    chat.dm(ANN, "first")
    await chat.wait_for(SAID)
    chat.dm(ANN, "second")
    await chat.wait_for("gave no answer")
    chat.command(ANN, "/task second")
    await crew.task(1, "failed")
    assert len(chat.showing(SAID)) == 1
