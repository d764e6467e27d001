"""`crewline doctor --live`, against the stand-ins, and against real services if the environment names them."""

import asyncio
import os
import re
from pathlib import Path

import pytest

from bot.config import loading
from bot.setup import doctor, live, live_chat, live_task
from router.failures import Misconfigured
from tests.standins.model import KEY, Call, Error
from tests.support.crew import ANN, BEN

REAL_CHATS = [chat for chat in os.environ.get("CREWLINE_LIVE_CHATS", "").split(",") if chat]
STEPS = ["Posting", "Editing", "Thread", "File", "Button", "Cleaning up", "Live task"]


@pytest.fixture
def capable(model, bubblewrap):
    run = lambda request: Call("bash", command=re.search(r"`(printf .*?)`", request.text)[1])  # noqa: E731
    model.on("sha256sum", run, lambda request: request.result)


async def press(chat):
    chat.press(ANN, await chat.wait_for("is checking" if chat.name == "whatsapp" else "has edited"), "It works")


async def states(config, path, chat):
    findings = [finding async for finding in live.check(config, path, live.address_of(chat, config))]
    print(*findings, sep="\n")
    return {finding.subject: finding.state for finding in findings}


if REAL_CHATS:

    @pytest.mark.timeout(600)
    @pytest.mark.parametrize("place", REAL_CHATS)
    async def test_the_real_services_pass(place):
        path = Path(os.environ["CREWLINE_LIVE_CONFIG"]).expanduser()
        found = await states(loading.load(path), path, place)
        assert list(found) == STEPS and "failed" not in found.values() and found["Live task"] == "ok"


@pytest.mark.parametrize("platform", ["slack", "telegram", "discord", "whatsapp"])
async def test_every_step_works_beside_the_running_service(crew, chat, capable):
    await crew.start()
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    place = f"{chat.name}:{chat.dm_chat(ANN) if chat.name == 'whatsapp' else chat.room(0)}"
    found, _ = await asyncio.gather(states(crew.config, crew.path, place), press(chat))
    lacks = ("Editing", "Cleaning up") if chat.name == "whatsapp" else ()
    assert found == {step: "warning" if step in lacks else "ok" for step in STEPS}
    assert bool(chat.showing("crewline doctor") or chat.showing("This is a reply")) == bool(lacks)
    assert await crew.db.all("SELECT id FROM tasks") == []


async def test_the_command_states_its_cost_first_and_loses_no_message_without_the_service(real, chat, capable):
    async def people():
        await real.listening()
        chat.dm(BEN, "TOK1")
        await press(chat)

    await real.configure()
    (code, output, errors), _ = await asyncio.gather(real.cli("doctor", "--live", f"slack:{chat.room(0)}"), people())
    assert (code, errors) == (0, "") and output.index("stops at $0.25") < output.index("Versions")
    assert "A press arrived" in output and KEY not in output
    await real.disconnected()
    await real.start()
    await chat.wait_for("DONE1")


async def test_what_was_not_seen_to_work_is_not_ok(crew, chat, model, bubblewrap, monkeypatch):
    monkeypatch.setattr(live_chat, "PRESS_SECONDS", 0.01)
    await crew.configure()
    found = await states(crew.config, crew.path, f"slack:{chat.room(0)}")
    assert (found["Button"], found["Live task"]) == ("warning", "failed")
    chat.forbidden.add(chat.room(1))
    address = live.address_of(f"slack:{chat.room(1)}", crew.config)
    assert [(found.subject, found.state) async for found in live_chat.check(crew.config, address)] == [
        ("Posting", "failed")
    ]
    for error in (Error(402, "Out of credit", "billing_error"), Error(400, "No tools here", "invalid_request_error")):
        model.everything = error
        assert error.message in (await live_task.check(crew.config, crew.path)).detail
    with pytest.raises(Misconfigured, match="set up: slack"):
        await doctor.examine(crew.path, "C0123")
