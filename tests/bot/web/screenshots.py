"""`python -m tests.bot.web.screenshots FOLDER` plays a team's fortnight on the stand-ins, and pictures each page."""

import asyncio
import random
import sys
import tempfile
from pathlib import Path

from tests.bot.web.visitors import Dashboard, chromium, type_token
from tests.standins.model import Call, ModelStandIn, Stop
from tests.support.clock import Clock
from tests.support.crew import ADMIN, ANN, BEN, Crew, stand_in

LOOKS = {
    "light": {"viewport": {"width": 1440, "height": 860}},
    "dark": {"viewport": {"width": 1440, "height": 860}, "color_scheme": "dark"},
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
HISTORY = (
    "tag:reports Chart sign-ups by region",
    "tag:docs Summarise Tuesday's incident review",
    "tag:security Review the new OAuth scopes",
    "tag:ops Renew the staging certificate",
    "tag:api Fix the flaky export test",
)


def write_scripts(model):
    async def keeps_working(request):
        await asyncio.Event().wait()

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
    for words in ("upgrade suite on staging", "5xx spike", "Backfill the missing"):
        model.on(words, Call("bash", command="ls"), keeps_working, agent="teammate")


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
    slack.mention(ANN, "Ship 2.4 this afternoon, with release notes")
    await crew.task(number + 5, "completed")
    telegram.forbidden |= {telegram.room(1), telegram.dm_chat(ANN)}
    telegram.command(ANN, "/team", room=1)
    await crew.ask("/schedule every weekday 9am to:scribe Summarise the overnight alerts")
    await crew.ask("/schedule every monday 8am tag:reports Report last week's churn")
    await crew.operator("/schedules run 1")
    await dashboard.start()  # The charts' totals are kept in memory, and the past has just been rewritten.
    await crew.task(number + 4, "in_progress")
    return {"task": f"/tasks/{done}", "approval": f"/tasks/{done + 2}", "plan": f"/tasks/{number + 1}"}


async def photograph(browser, url, folder, pages):
    for look, options in LOOKS.items():
        page = await browser.new_page(**options)
        await page.goto(url)
        await page.screenshot(path=folder / f"login-{look}.png")
        await type_token(page, url)
        for name, path in pages.items():
            await page.goto(url + path)
            await page.wait_for_selector("[data-stream=on]")
            await page.screenshot(path=folder / f"{name}-{look}.png")
        await page.keyboard.press("n")
        await page.screenshot(path=folder / f"compose-{look}.png")
        await page.close()


async def main(folder, scratch):
    async with ModelStandIn() as model, stand_in("slack") as slack, stand_in("telegram") as telegram:
        crew = Crew(scratch, f"sqlite:///{scratch / 'demo.db'}", model, [slack, telegram], Clock())
        people = {
            name: {"accounts": [f"{chat.name}:{chat.user(person)}" for chat in crew.chats]}
            for name, person in (("oncall", ADMIN), ("release", ANN), ("finance", BEN))
        }
        spaces = {"platform": {"chats": [f"slack:{slack.room(0)}"]}, "ops": {"chats": [f"telegram:{telegram.room(0)}"]}}
        deploy = {"command": ["echo", "deploy", "--env", "{env}"], "params": {"env": {}}, "approval": True}
        write_scripts(model)
        dashboard = Dashboard(crew)
        await dashboard.start(teammates=TEAM, people=people, spaces=spaces, runbooks={"deploy": deploy})
        try:
            pages = {name: f"/{name}" for name in ("tasks", "inbox", "team", "schedules", "charts", "outbox", "audit")}
            pages |= {"board": "/", "empty": "/?q=nothing+like+it"} | await play(dashboard, slack, telegram)
            async with chromium() as browser:
                await photograph(browser, dashboard.url, folder, pages)
        finally:
            await dashboard.close()
            await crew.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch)))
