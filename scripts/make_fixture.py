"""Write tests/upkeep/format-N.sql, a database caught in mid-work: `python -m scripts.make_fixture`.

It runs the real service, and needs Gitea and bubblewrap. Once a format is released, its fixture never changes: later
versions must open it as it is.
"""

import asyncio
import sqlite3
import tempfile
from contextlib import AsyncExitStack, closing
from pathlib import Path
from unittest.mock import patch

import aiohttp

from router.store import copying
from router.store.opening import FORMAT, search_statements_of
from tests.agents.egress.sites import Site, connection
from tests.standins.base import until
from tests.standins.model import Call, ModelStandIn
from tests.support.clock import Clock
from tests.support.crew import ADMIN, ANN, BEN, ROOT, STRANGER, Crew, stand_in
from tests.support.gitea import GiteaRepository, GiteaServer
from tests.support.job_fixtures import Sender
from tests.support.jobs import asked
from tests.support.ports import free_port
from tests.support.scenes import says
from tests.support.scripts import Gate
from tests.upkeep.surroundings import CONFIG, make_remote


async def task(crew, number, text, state, *steps):
    if steps:
        crew.model.on(text.rpartition(":")[2].partition(" ")[2], *steps)
    crew.chats[0].command(ANN, text)
    await crew.task(number, state)
    await crew.quiet()


async def fill_the_board(crew, chat):
    """Tasks 1 to 6."""
    write = Call("write_file", path="report.txt", content="Grüße, 世界")
    read = Call("call_api", connection="metrics", method="GET", path="/api/load")
    attach = Call("attach_file", path="report.txt")
    await task(crew, 1, "/task write the report", "completed", read, write, attach, "Written.")
    await task(crew, 2, "/task pick a colour", "waiting", Call("ask_person", question="Which colour?"))
    await task(crew, 3, "/task after:1,2 use both TOK3", "pending")
    await task(crew, 4, "/task be refused", "failed", Call("give_back", reason="no"))
    await task(crew, 5, "/run greet", "waiting")
    await crew.ask("/schedule every day 9am TOK6")
    await crew.ask("/schedules run 1")
    await crew.task(6, "completed")


async def teach(crew, chat, model):
    """Tasks 7 to 10, a note and a reminder."""
    for number, body in ((7, "Tag it."), (8, "Tag it.\nShip it.")):
        model.on(f"lesson {number}", Call("save_skill", name="release", description="How we release", body=body))
        chat.mention(ANN, f"lesson {number}")
        await crew.task(number, "waiting")
        if number == 7:
            await says(crew, ADMIN, "/approve 7", "Saved version 1")
    await task(crew, 9, "/task follow the skill", "completed", Call("load_skill", name="release"), "Followed.")
    chat.reply(ANN, "once more TOK11", await chat.wait_for("Followed."), mention=True)
    await chat.wait_for("DONE11")
    await says(crew, ADMIN, "/hosts allow docs.example.com", "docs.example.com")
    ask = Call("request_host", hosts=["packages.example.com"], reason="The library is there.")
    await task(crew, 10, "/task get the library", "waiting", ask)
    await crew.ask("/notes add We deploy on Fridays.")
    model.on("remind me", Call("remind", when="in 1 hour", text="Water the plants."), "I will.")
    chat.mention(ANN, "remind me")
    await chat.wait_for("I will.")


async def change_code(crew, chat):
    """Task 11 follows a pull request, and task 12 waits for leave to push."""
    edit = Call("write_file", path="rate.py", content="LIMIT = 2\n")
    opening = Call("open_pull_request", title="Raise the limit", body="It was low.")
    await task(crew, 11, "/task repo:api raise it", "waiting", edit, opening, "Opened.")
    chat.press(ADMIN, await asked(chat, "Open a pull request"), "Approve")
    await chat.wait_for("Opened.")
    await task(crew, 12, "/task repo:tools double it", "waiting", edit, Call("push_branch"))


async def come_and_go(crew, chat, telegram, sender):
    """An alert's task 13, a role, a sign-in link, a file and a recorded message."""
    await sender.alerts(1)
    await crew.task(13, "completed")
    await crew.ask(f"/people set slack:{chat.user(STRANGER)} viewer", ADMIN)
    await says(crew, ANN, "/web", "/login#")
    chat.dm(BEN, "my word is quince TOK7", files={"pixel.bin": bytes(range(8))})
    await chat.wait_for("DONE7")
    telegram.chatter(BEN, "lunch is at noon")
    await crew.quiet()


async def leave_unfinished(crew, chat, model):
    """Task 14 is in a command, plan 15 waits behind it, the lead is in a call, and a rate limit holds a reply."""
    model.on("get cut off", Call("bash", command="echo started; sleep 600"))
    chat.command(ANN, "/task get cut off")
    await until(lambda: crew.db.all("SELECT 1 FROM live_output"))
    model.on("make a plan", Call("post_plan", title="Plan", tasks=[{"key": "a", "text": "TOK9"}]))
    chat.dm(ANN, "make a plan")
    await chat.wait_for("#15")
    chat.faults.start("429", retry_after=5)
    chat.mention(BEN, "TOK8", room=1)
    await until(lambda: crew.db.all("SELECT 1 FROM holds"))
    await until(lambda: crew.db.all("SELECT 1 FROM outbox WHERE reply LIKE '%DONE8%'"))
    model.on("think it over", thinking := Gate())
    chat.dm(ADMIN, "think it over")
    await thinking.reached()


async def catch(folder):
    async with AsyncExitStack() as stack:
        others = ModelStandIn(), stand_in("slack"), stand_in("telegram"), Site(secure=False), aiohttp.ClientSession()
        model, chat, telegram, site, session = [await stack.enter_async_context(each) for each in others]
        forge = await GiteaRepository(stack.enter_context(GiteaServer()), session).create({"rate.py": "LIMIT = 1\n"})
        crew = Crew(folder, url := f"sqlite:///{folder}/live.db", model, [chat, telegram], Clock())
        stack.push_async_callback(crew.close)
        sender = Sender(session)
        await crew.start(
            **CONFIG,
            repos={"api": forge.settings(), "tools": {"url": str(make_remote(folder))}},
            connections={"metrics": connection(site, name="127.0.0.1")},
            spaces={"lunch": {"chats": [f"telegram:{telegram.room(0)}"], "record": True}},
            webhooks={"prometheus": {"kind": "alertmanager", "secret": sender.secret, "chat": f"slack:{chat.room(0)}"}},
            webhook_listener={"port": sender.port},
            web={"port": free_port()},
        )
        await fill_the_board(crew, chat)
        await teach(crew, chat, model)
        await change_code(crew, chat)
        await come_and_go(crew, chat, telegram, sender)
        await leave_unfinished(crew, chat, model)
        await copying.copy(url, f"sqlite:///{folder}/caught.db")  # A backup would be opened as a restore.
    return folder / "caught.db"


def as_sql(path):
    """The full-text index is written as the statements that build it, since its own tables are SQLite's business."""
    with closing(sqlite3.connect(path)) as caught:
        triggers = caught.execute("SELECT name FROM sqlite_master WHERE type = 'trigger' AND sql LIKE '%search_index%'")
        caught.executescript("".join(f"DROP TRIGGER {name};" for (name,) in triggers) + "DROP TABLE search_index")
        lines = list(caught.iterdump())
    for version in range(1, FORMAT + 1):
        lines += [f"{statement.strip()};" for statement in search_statements_of(version, f"sqlite:///{path}")]
    return "".join(f"{line}\n" for line in lines)


def main():
    with tempfile.TemporaryDirectory() as scratch, patch("socket.gethostname", lambda: "host"):
        text = as_sql(asyncio.run(catch(Path(scratch))))
    (ROOT / "tests" / "upkeep" / f"format-{FORMAT}.sql").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
