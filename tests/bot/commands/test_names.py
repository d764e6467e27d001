"""People appear by name. An id stands only beside a name."""

import asyncio
import re

from agents.knowledge import skills
from bot.cli import board
from bot.cli.shell import Session
from tests.standins.base import until
from tests.support.crew import ADMIN, ANN, BEN

BARE_ID = re.compile(r"(?<!\d \()slack:U\d+")


async def test_commands_name_people_and_their_own_spaces(crew, chat):
    await crew.start()
    ann = f"slack:{chat.user(ANN)}"
    chat.command(ANN, "/task quince TOK1", room=None)
    await crew.task(1, "completed")
    await crew.ask("/hosts allow example.com", ADMIN, room=None)
    async with crew.db.transaction() as tx:
        await skills.save(tx, ann, "release", description="How", body="Tag.", author="Ann", approver="Kim")
    for command in ("/hosts", "/skills", "/search quince", "/cost", f"/lift 5 {ann}", f"/people set {ann} viewer"):
        text = (await crew.operator(command)).text.replace("\\", "")
        assert "Person " in text and not BARE_ID.search(text), text


async def test_waiting_on_the_command_line_names_the_approvers(crew, chat, monkeypatch):
    ben, shown = f"slack:{chat.user(BEN)}", []
    monkeypatch.setattr(board, "show", lambda text, error: shown.append(text.replace("\\", "")))
    await crew.start(
        runbooks={"go": {"command": ["true"]}}, approvals={"his": {"runbooks": ["go"], "approvers": [ben]}}
    )
    await crew.ask("/whoami", BEN)
    waiting = asyncio.create_task(board._post(Session(crew.db, crew.config, None), "run", "go", True, False))
    await until(lambda: any(f"from Person {BEN} ({ben})" in text for text in shown))
    chat.command(BEN, "/approve 1", room=None)
    await waiting
