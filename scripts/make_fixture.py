"""Write tests/upkeep/format-N.sql, a database caught in mid-work: `python -m scripts.make_fixture`.

Once a format is released, its fixture never changes: later versions must open it as it is.
"""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from router.outbox import outbox
from router.store import copying
from router.store.opening import FORMAT
from tests.standins.base import until
from tests.standins.model import Call, Error, ModelStandIn
from tests.support.clock import Clock
from tests.support.crew import ADMIN, ANN, BEN, ROOT, STRANGER, Crew, stand_in

CONFIG = {
    "team": {"max_active": 1},
    "teammates": {"ada": {"role": "writer"}},
    "runbooks": {"greet": {"command": ["echo", "greetings"], "approval": True}},
}


async def play(crew, chat, model):
    hung = asyncio.Event()

    async def hang(_):
        hung.set()
        await asyncio.Future()

    write = Call("write_file", path="report.txt", content="Grüße, 世界")
    model.on("write the report", write, Call("attach_file", path="report.txt"), "Written.")
    model.on("pick a colour", Call("ask_person", question="Which colour?"))
    model.on("be refused", Error(400, "no"))
    model.on("get cut off", hang)
    model.on("make a plan", Call("post_plan", title="Plan", tasks=[{"key": "a", "text": "TOK9"}]), "Planned.")
    await crew.start(**CONFIG)
    for number, (text, state) in enumerate(
        [
            ("/task write the report", "completed"),
            ("/task pick a colour", "waiting"),
            ("/task after:1,2 use both TOK3", "pending"),
            ("/task be refused", "failed"),
            ("/run greet", "waiting"),
        ],
        1,
    ):
        chat.command(ANN, text)
        await crew.task(number, state)
    await crew.ask("/schedule every day 9am TOK6")
    await crew.ask("/schedules run 1")
    await crew.task(6, "completed")
    await crew.ask("/notes add We deploy on Fridays.")
    await crew.ask(f"/people set slack:{chat.user(STRANGER)} viewer", ADMIN)
    chat.dm(BEN, "my word is quince TOK7", files={"pixel.bin": bytes(range(8))})
    await chat.wait_for("DONE7")
    await crew.quiet()
    chat.command(ANN, "/task get cut off")
    await hung.wait()
    chat.dm(ANN, "make a plan")
    await chat.wait_for("Planned.")
    chat.faults.start("429", retry_after=5)
    chat.mention(BEN, "TOK8", room=1)
    await until(lambda: crew.db.all("SELECT 1 FROM holds"))
    await until(lambda: crew.db.all("SELECT 1 FROM outbox WHERE reply LIKE '%DONE8%'"))
    async with crew.db.transaction() as tx:
        await outbox.rewind(tx, await tx.value("SELECT id FROM outbox WHERE reply LIKE '%DONE6%'"), 0)
        await tx.run(
            "INSERT INTO alerts (webhook, fingerprint, task_id, firing, seen_at) VALUES ('alerts', 'f', 4, 1, :now)"
        )
        await tx.run(
            "INSERT INTO logins (digest, kind, origin, expires_at) SELECT 'd', 'link', origin, :now FROM tasks LIMIT 1"
        )


async def main():
    with tempfile.TemporaryDirectory() as scratch, patch("socket.gethostname", lambda: "host"):
        folder = Path(scratch)
        async with ModelStandIn() as model, stand_in("slack") as chat:
            crew = Crew(folder, url := f"sqlite:///{folder}/live.db", model, [chat], Clock())
            try:
                await play(crew, chat, model)
                await copying.back_up(url, folder / "caught.db")
            finally:
                await crew.close()
        with closing(sqlite3.connect(folder / "caught.db")) as caught:
            text = "\n".join(caught.iterdump()).replace(chat.url, "http://127.0.0.1")
    (ROOT / "tests" / "upkeep" / f"format-{FORMAT}.sql").write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main())
