"""`python -m tests.bot.web.screenshots FOLDER` plays a team's fortnight on the stand-ins, and pictures each page."""

import asyncio
import random
import sys
import tempfile
from pathlib import Path

from playwright.async_api import expect

from agents.board import NewRequest, asking
from agents.egress import allowed
from agents.knowledge import skills
from agents.reports.chart import bar_chart
from agents.tools.folder import keep_output
from router.messages import File
from tests.bot.web.visitors import Dashboard, chromium, chromium_process, type_token
from tests.standins.model import Call, ModelStandIn, Stop
from tests.support.clock import Clock
from tests.support.crew import ADMIN, ANN, BEN, Crew, stand_in

LOOKS = {
    "light": {"viewport": {"width": 1280, "height": 800}},
    "dark": {"viewport": {"width": 1280, "height": 800}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True},
}
TEAM = {
    "sre": {"role": "operations", "tags": ["ops", "infra"]},
    "builder": {"role": "backend", "tags": ["api"]},
    "analyst": {"role": "data", "tags": ["db", "reports"]},
    "scribe": {"role": "writer", "tags": ["docs"]},
    "reviewer": {"role": "review", "tags": ["security"]},
}
FINDINGS = """The slowdown comes from a **missing index** on `orders.customer_id`.

| Query | Before | With the index |
|---|---:|---:|
| Orders by customer | 2,140 ms | 12 ms |
| Checkout summary | 880 ms | 31 ms |

The migration is attached. It builds the index concurrently, so it needs no downtime."""
PLAN = [
    {"key": "changes", "text": "List the changes since 2.3", "tag": "docs"},
    {"key": "licences", "text": "Audit new dependencies", "tag": "security"},
    {"key": "suite", "text": "Run the upgrade suite on staging", "tag": "api", "after": ["changes", "licences"]},
    {"key": "notes", "text": "Write the release notes", "tag": "docs", "after": ["changes"]},
    {"key": "tag", "text": "Tag and announce 2.4", "tag": "ops", "after": ["suite", "notes", "licences"]},
]
PATCH = """diff --git a/api/rates.py b/api/rates.py
--- a/api/rates.py
+++ b/api/rates.py
@@ -12,5 +12,6 @@ def parse_rate(text):
     amount, _, unit = text.partition("/")
-    return int(amount) / SECONDS[unit]
+    # A rate with no unit is per second.
+    return float(amount) / SECONDS[unit or "s"]
"""
PAGES = ("tasks", "inbox", "team", "schedules", "skills", "hosts", "charts", "outbox", "audit")
WHOLE = ("task", "charts", "running")
HISTORY = (
    "tag:reports Chart sign-ups by region",
    "tag:docs Summarise Tuesday's incident review",
    "tag:security Review the new OAuth scopes",
    "tag:ops Renew the staging certificate",
    "tag:api Fix the flaky export test",
)


def write_scripts(model):
    migration = "CREATE INDEX CONCURRENTLY ON orders (customer_id);"
    model.on(
        "checkout got slow",
        Call("write_file", path="add_index.sql", content=migration),
        Call("read_file", path="slow.log"),
        Call("bash", command="wc -c add_index.sql"),
        Call("attach_file", path="add_index.sql"),
        FINDINGS,
    )
    model.on("Ship 2.4", Call("post_plan", title="Release 2.4", tasks=PLAN), "The plan is on the board.", agent="lead")
    question = Call("ask_person", question="Should refunds count against revenue?", choices=["Yes", "List them apart"])
    model.on("December revenue", question)
    model.on("vendor's SFTP", Stop("refusal"))
    long_command = Call("bash", command="seq -f 'checked host %g' 30; sleep 600")
    for words in ("5xx spike", "Backfill the missing"):
        model.on(words, long_command, agent="teammate")
    # The plan's other tasks are told of this one too, after its status in brackets.
    model.on("upgrade suite on staging", lambda asked: "Done." if "): Run the up" in asked.text else long_command)


async def add_by_hand(crew, done, pending):
    """What would otherwise need a forge, a network and a drawing program."""
    task = await crew.task(done)
    picture = bar_chart("Slowest queries", [("Orders by customer", 2140), ("Checkout summary", 880)], "ms")
    async with crew.db.transaction() as tx:
        await keep_output(done, File("queries.png", "image/png", picture), tx)
        for n in range(9):
            pull = {"repo": "api", "number": 210 + n, "title": "Index orders by customer", "state": "merged"}
            pull |= {"url": "https://example.com", "branch": "b", "seen": "[]", "merged_at": tx.now() - n * n * 15_000}
            await tx.insert("pull_requests", task_id=done - 3 * n, top_id=done - 3 * n, active_at=tx.now(), **pull)
        for body in ("1. Tag the commit.\n2. Announce it.", "1. Run the upgrade suite.\n2. Tag the commit."):
            about = {"description": "How we release the API", "author": "ana", "approver": "kim"}
            await skills.save(tx, task.space, "release", body=body, **about)
        await allowed.allow(tx, "kim", "docs.example.com", task.space)
        patch, why = File("fix.patch", "text/x-diff", PATCH.encode()), "The parser failed on a rate with no unit."
        push = NewRequest("push", "approval", "Push to the branch `fix-rates` of api.", reason=why, file=patch)
        await asking.wait(tx, crew.config.access(), await crew.task(pending), push)


async def play(dashboard, slack, telegram):
    crew, rolls, number = dashboard.crew, random.Random(1), 0
    chats = (slack, telegram)

    async def post(chat, person, text, state, minutes):
        nonlocal number
        crew.model.usage = {"input_tokens": rolls.randint(9_000, 60_000), "output_tokens": rolls.randint(900, 6000)}
        chat.command(person, text)
        await crew.task(number := number + 1, state)
        async with crew.db.transaction() as tx:
            times = "created_at = created_at - :s - :wait, started_at = started_at - :s, ended_at = ended_at - :s"
            back = {"s": minutes * 60, "id": number}
            await tx.run(f"UPDATE tasks SET {times} WHERE id = :id", wait=rolls.uniform(1, 9), **back)
            await tx.run("UPDATE ledger SET at = at - :s WHERE task_id = :id", **back)
            await tx.run("UPDATE steps SET at = at - :s WHERE transcript = 'task:' || :id", **back)

    await crew.operator("/run release")
    await crew.task(1, "failed")
    async with crew.db.transaction() as tx:
        earlier = ", ".join(f"{time} = {time} - 2 * 86400" for time in ("created_at", "started_at", "ended_at"))
        number = len(await tx.run(f"UPDATE tasks SET {earlier} RETURNING id"))
    for day in range(13, -1, -1):
        for _ in range(rolls.randint(3, 9)):
            text = f"/task {HISTORY[number % len(HISTORY)]}"
            await post(rolls.choice(chats), rolls.choice((ADMIN, ANN, BEN)), text, "completed", day * 1440 + 150)
    await post(slack, BEN, "/task tag:reports Import the vendor's SFTP price list", "failed", 95)
    await post(slack, ANN, "/task tag:db Find out why checkout got slow after Monday's deploy", "completed", 24)
    done = number
    await post(telegram, BEN, "/task tag:reports Build the December revenue report", "waiting", 41)
    await post(slack, ANN, "/run deploy env=production", "waiting", 6)
    await post(telegram, ANN, '/task at:"in 3 hours" tag:ops Rotate the database credentials', "scheduled", 0)
    await post(slack, ADMIN, "/task p:urgent to:sre Investigate the 5xx spike on the EU gateway", "in_progress", 3)
    await post(telegram, BEN, "/task to:analyst Backfill the missing invoice numbers", "in_progress", 12)
    await post(slack, BEN, "/task p:high to:sre Raise the disk alert threshold on the build hosts", "pending", 2)
    await post(slack, ANN, "/task to:sre Fix the failing rate tests in api", "pending", 9)
    await add_by_hand(crew, done, number)
    slack.mention(ANN, "Ship 2.4 this afternoon, with release notes")
    await crew.task(number + 5, "completed")
    telegram.forbidden |= {telegram.room(1), telegram.dm_chat(ANN)}
    telegram.command(ANN, "/team", room=1)
    await crew.ask("/schedule every weekday 9am to:scribe Summarise the overnight alerts")
    await crew.ask("/schedule every monday 8am tag:reports Report last week's churn")
    await crew.operator("/schedules run 1")
    await dashboard.start()  # The charts' totals are kept in memory, and the past has just been rewritten.
    await crew.task(number + 4, "in_progress")
    tasks = {"task": done, "approval": number, "running": done + 4, "plan": number + 1, "failed": 1}
    return {name: f"/tasks/{n}" for name, n in tasks.items()} | {"skill": "/skills/release?space=platform"}


async def photograph(browser, url, folder, pages):
    for look, options in LOOKS.items():
        page = await browser.new_page(**options)
        await page.goto(url)
        await page.screenshot(path=folder / f"login-{look}.png")
        await type_token(page, url)
        for name, path in pages.items():
            await page.goto(url + path)
            await page.wait_for_selector("[data-stream=on]")
            await expect(page.locator("[aria-disabled]")).to_have_count(0)
            await page.screenshot(path=folder / f"{name}-{look}.png", full_page=name in WHOLE)
        await page.keyboard.press("n")
        await page.screenshot(path=folder / f"compose-{look}.png")
        await page.close()


async def main(folder, scratch, port_file):
    async with ModelStandIn() as model, stand_in("slack") as slack, stand_in("telegram") as telegram:
        crew = Crew(scratch, f"sqlite:///{scratch / 'demo.db'}", model, [slack, telegram], Clock())
        people = {
            name: {"accounts": [f"{chat.name}:{chat.user(person)}" for chat in crew.chats]}
            for name, person in (("kim", ADMIN), ("ana", ANN), ("noor", BEN))
        }
        spaces = {"platform": {"chats": [f"slack:{slack.room(0)}"]}, "ops": {"chats": [f"telegram:{telegram.room(0)}"]}}
        deploy = {"command": ["echo", "deploy", "--env", "{env}"], "params": {"env": {}}, "approval": True}
        write_scripts(model)
        dashboard = Dashboard(crew)
        steps = [{"name": f"region_{n}", "command": ["true"] if n != 8 else ["ls", "eu-west"]} for n in range(12)]
        runbooks = {"deploy": deploy, "release": {"steps": steps}}
        await dashboard.start(teammates=TEAM, people=people, spaces=spaces, runbooks=runbooks)
        try:
            pages = {"board": "/"} | {name: f"/{name}" for name in PAGES}
            async with chromium(port_file) as browser:
                await photograph(browser, dashboard.url, folder / "empty", pages)
                pages |= await play(dashboard, slack, telegram)
                await photograph(browser, dashboard.url, folder, pages)
        finally:
            await dashboard.close()
            await crew.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium_process() as port_file:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch), port_file))
