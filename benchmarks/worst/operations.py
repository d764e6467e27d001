"""The dashboard, webhooks, skills and the config. A function's docstring is its row's name."""

import io
import re

import orjson
from aiohttp import FormData

from agents.knowledge.skill_folders import MAX_SKILLS
from agents.knowledge.skill_format import MAX_FILE_BYTES
from agents.reports.timeline import MAX_CHARACTERS
from benchmarks.seed import seed
from benchmarks.worst.files import CONTENTS, filled
from benchmarks.worst.scene import AWKWARD, Scene, repeated
from bot.webhooks.payloads import MAX_ALERTS
from bot.webhooks.server import MAX_BODY
from router.access import audit
from router.inbox.files import MAX_BYTES
from tests.standins.model import Call, Stop

PAGES = ("", "tasks", "inbox", "outbox", "team", "schedules", "skills", "hosts", "audit", "charts", "metrics")


async def pages(scene: Scene) -> None:
    """The first visit to each page, and `/run cost_report` with its chart"""
    for name in (*PAGES, "api/tasks"):
        await scene.page(f"/{name}")
    await scene.command("run cost_report", until="cost_report days=")
    await scene.completed(await scene.db.value("SELECT max(id) FROM tasks"))


async def awkward_page(scene: Scene) -> None:
    """The page of a task with 100,000 characters of awkward Markdown in its answer, and 6,000 in each step"""
    said = [repeated(AWKWARD[number % 5], scene.size(MAX_CHARACTERS - number)) for number in range(scene.size(25))]
    steps = [Stop("tool_use", text, Call("list_teammates")) for text in said]
    task = await scene.teammate(*steps, answer=repeated("- a\n", scene.size(100_000)))
    await scene.page(f"/tasks/{task.id}")


async def audit_log(scene: Scene) -> None:
    """An audit log of 1,000 long approvals in awkward Markdown: its page and its export"""
    async with scene.db.transaction() as tx:
        for number in range(scene.size(1000)):
            await audit.record(tx, "operator", "approved", "cli", f"{number} {repeated('**a** ', scene.size(20_000))}")
    await scene.page("/audit")
    await scene.page("/audit.csv")
    await scene.command("audit")


async def upload(scene: Scene) -> None:
    """A file of 25 MB, uploaded to the dashboard"""
    csrf = re.findall(rb'name="csrf" value="(\w+)"', await scene.page("/"))[0].decode()
    form = FormData({"csrf": csrf, "text": "TOK1"})
    form.add_field("files", io.BytesIO(filled(CONTENTS[0], scene.size(MAX_BYTES))), filename="app.log")
    (await scene.http.post(f"{scene.web}/do/task", data=form)).release()
    await scene.completed(await scene.db.value("SELECT max(id) FROM tasks"))


async def skills(scene: Scene) -> None:
    """500 skills of 100 kB: the reload that adds them, listing them, and loading one"""
    for number in range(scene.size(MAX_SKILLS)):
        (path := scene.folder / f"skills/s{number}/SKILL.md").parent.mkdir(parents=True)
        body = "Étape <b>one</b>.\n" * (scene.size(MAX_FILE_BYTES - 2000) // 19)
        path.write_text(f"---\nname: s{number}\ndescription: {'When to use it: always. ' * 40}\n---\n{body}")
    await scene.reload(team={"skills": [str(scene.folder / "skills")]})
    await scene.teammate(Call("load_skill", name="s1"))
    await scene.command("skills")
    await scene.page("/skills")
    await scene.reload(team={"skills": None})


async def reload(scene: Scene) -> None:
    """A reload that adds 200 teammates, 200 runbooks, 200 repositories and 5,000 people, and one that removes them"""
    names, people = [f"name{number}" for number in range(scene.size(200))], scene.tables["slack"]["allow"]
    await scene.reload(
        teammates={name: {"role": "ops", "prompt": "Be careful. " * 500} for name in names},
        runbooks={name: {"description": "Check it.", "command": ["true"]} for name in names},
        repos={name: {"url": str(scene.folder / name)} for name in names},
        slack={"allow": [*people, *(f"U9{number:07}" for number in range(scene.size(5000)))]},
    )
    await scene.lead()
    await scene.reload(teammates=None, runbooks=None, repos=None, slack={"allow": people})


async def alerts(scene: Scene) -> None:
    """A delivery of 10,000 alerts until it is gathered, and one of 4 MB of small JSON values"""
    firing = {"status": "firing", "annotations": {"summary": "é" * 130}}
    many = [firing | {"labels": {"alertname": f"A{n}"}, "fingerprint": str(n)} for n in range(scene.size(MAX_ALERTS))]
    small = [[{}]] * (scene.size(MAX_BODY) // 5 - 2)
    for name, payload in (("alertmanager", {"alerts": many}), ("json", {"a": small})):
        (await scene.http.post(f"{scene.hooks}/webhooks/{name}", data=io.BytesIO(orjson.dumps(payload)))).release()

    async def are_gathered() -> bool:
        return not await scene.db.all("SELECT 1 FROM alerts WHERE task_id = 0 LIMIT 1")

    await scene.wait(are_gathered)


async def history(scene: Scene) -> None:
    """With 100,000 finished tasks: each page, `/cost month` and the audit log's export"""
    await seed(scene.db, scene.size(100_000))
    await scene.page("/")
    await scene.stalls()  # In use, so many answers never appear in the outbox at once.
    for name in (*PAGES, "charts?days=30", "audit.csv"):
        await scene.page(f"/{name}")
    await scene.command("cost month")


INPUTS = (pages, awkward_page, audit_log, upload, skills, reload, alerts, history)
