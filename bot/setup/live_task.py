"""One small task through the real model and the sandbox, on a board of its own."""

import asyncio
import hashlib
import secrets
import tempfile
from pathlib import Path

from agents.board import Principal, Task, views
from agents.board.task import fetch
from agents.config.settings import TeamSettings
from agents.runtime.worker import Worker
from agents.services import Services
from agents.team import pauses
from bot.commands.call import Call
from bot.commands.running import run_directly
from bot.commands.table import COMMANDS
from bot.config.schema import Config
from router.access import Role
from router.messages.origin import operator_at
from router.platforms.protocol import Finding
from router.store import Database
from router.store.opening import SQLITE, open_database
from router.text import dollars, one_line

CAP_USD = 0.25
SECONDS = 300
SUBJECT = "Live task"


async def check(config: Config, path: Path | None) -> Finding:
    if not config.model.configured:
        return Finding(SUBJECT, "warning", "It was not run, because no model is set up.")
    with tempfile.TemporaryDirectory(prefix="crewline-doctor-") as folder:
        # Nothing of the team's own is in it, so no schedule fires and no tool can reach the team's systems.
        own = Config(
            model=config.model.model_copy(update={"web_search": False, "fallback": ""}),
            prices=config.prices,
            budget=config.budget.model_copy(update={"per_task_usd": CAP_USD}),
            sandbox=config.sandbox.model_copy(update={"setup": "", "allow_hosts": (), "viewer_hosts": ()}),
            team=TeamSettings(workspace=Path(folder, "workspace"), tools=("bash",)),
        )
        db = await open_database(f"{SQLITE}{folder}/board.db")
        services = Services(db, own.access(), own, [path] if path else [])
        try:
            if problem := await services.sandbox.problem():
                return Finding(SUBJECT, "failed", "It was not run, because no sandbox works.", problem)
            return await _run(services, own)
        finally:
            await services.model.close()
            await db.close()


async def _run(services: Services, config: Config) -> Finding:
    db, word = services.db, secrets.token_hex(8)
    text = f"Run `printf {word} | sha256sum` with bash, and answer with its output."  # No model can guess the output.
    call = Call(db, config, services.access, Principal(operator_at("cli"), Role.admin), text)
    posted = (await run_directly(db, COMMANDS["task"], call)).posted
    assert posted
    working = asyncio.create_task(Worker(services, "doctor").run())
    try:
        task = await asyncio.wait_for(db.signals.until(lambda: _stopped(db, posted.id), every=0.1), SECONDS)
    except TimeoutError:
        return Finding(SUBJECT, "failed", f"It did not finish in {SECONDS} s.", "Try it by hand in `crewline chat`.")
    finally:
        working.cancel()
        await asyncio.wait([working])
    if hashlib.sha256(word.encode()).hexdigest() in task.result:
        return Finding(SUBJECT, "ok", f"{config.model.name} ran a command in the sandbox, for {dollars(task.cost)}.")
    return Finding(SUBJECT, "failed", one_line(await _why_not(db, task), 400), "Try it by hand in `crewline chat`.")


async def _stopped(db: Database, task_id: int) -> Task | None:
    task = await fetch(db, task_id)
    return task if task.finished or task.state == "waiting" or task.attempts or await pauses.current(db) else None


async def _why_not(db: Database, task: Task) -> str:
    if pause := await pauses.current(db):
        return pause.text
    if task.state == "completed":
        return f"The model did not give the command's output. It may be unable to call tools. It said: {task.result}"
    if task.state == "waiting":
        return f"It asked a question, or reached its cap of {dollars(CAP_USD)}."
    return task.result or str((await views.attempts(db, task.id))[-1]["reason"])
