"""Large inputs, each also at a tenth of its size. Work that grows as its job does takes at most ten times as long."""

import statistics
from collections.abc import Awaitable, Callable

from agents.automation.schedules import storage, ticks, times
from agents.board import Principal
from agents.board.posting import TaskDraft
from agents.board.task import Task, fetch
from benchmarks.harness import IN_A_GROUP, crew_on, post, soon, stopwatch
from benchmarks.report import figure
from benchmarks.seed import seed
from benchmarks.wide import features
from benchmarks.wide.cli import crewline
from benchmarks.wide.features import Figures
from router.access import Role
from tests.standins.model import Call, Request
from tests.support import postgres
from tests.support.crew import ANN, Crew

HEADER = ("Input", "A tenth", "In full", "Growth")
PARAGRAPH = "The **deploy** of `api` failed at [step 4](https://example.com/4), so:\n\n- check the logs\n- retry\n\n"


async def _until_completed(crew: Crew, task: Task) -> None:
    async def finished() -> bool:
        return (await fetch(crew.db, task.id)).finished

    await soon(finished)
    if (ended := await fetch(crew.db, task.id)).state != "completed":
        raise RuntimeError(f"#{task.id} is {ended.state}: {ended.result[:500]}")


async def _start(crew: Crew, **config: object) -> None:
    await crew.start(**config)
    await _until_completed(crew, await post(crew.db, TaskDraft("Load the model's SDK.")))


async def transcript(crew: Crew, steps: int) -> Figures:
    """Each request holds all before it, so the bytes sent, and the stand-in's checks, grow with the square."""
    await _start(crew, team={"max_rounds": steps + 5})
    before: list[object] = []

    def step(request: Request) -> object:
        now = [request.body["system"], request.body["tools"], *request.messages]
        if now[: len(before)] != before:
            raise RuntimeError("a request did not extend the last one, so it would not be read from the cache")
        before[:] = now
        done = len(request.messages) // 2
        return Call("write_file", path=f"{done}.md", content=PARAGRAPH * 4) if done < steps else "Done."

    crew.model.everything = step
    task = await post(crew.db, TaskDraft("Write the files."))
    return {"run it": await stopwatch(_until_completed(crew, task))}


async def answer(crew: Crew, size: int) -> Figures:
    await _start(crew)
    crew.model.everything = PARAGRAPH * (size // len(PARAGRAPH))
    task = await post(crew.db, TaskDraft("Write at length."))

    async def delivered() -> bool:
        return any(shown.files for shown in crew.chats[0].shown)

    figures = {"deliver it": await stopwatch(soon(delivered))}
    return figures | {"`/show` it": await stopwatch(crew.operator(f"/show {task.id}"))}


async def plan(crew: Crew, size: int) -> Figures:
    """One task fans out to all but the last, which needs them all."""
    await _start(crew)
    middle = [f"t{number}" for number in range(size - 2)]
    needs = {"first": [], **{key: ["first"] for key in middle}, "last": middle}
    steps = [{"key": key, "text": f"Do {key}.", "after": after} for key, after in needs.items()]
    crew.model.on("Make a plan", Call("post_plan", title="Big", tasks=steps), "Posted.", agent="lead")
    crew.chats[0].dm(ANN, "Make a plan")
    find = "SELECT id FROM tasks WHERE state IN ('in_progress', 'completed') AND id = 2"
    figures = {"post it": await stopwatch(soon(lambda: crew.db.all(find)))}
    figures["run it"] = await stopwatch(_until_completed(crew, await fetch(crew.db, 2)))
    return figures | {"`/show` it": await stopwatch(crew.operator("/show 2"))}


async def schedules(crew: Crew, count: int) -> Figures:
    db, config, principal = crew.db, crew.config, Principal(IN_A_GROUP, Role.admin)
    timing = times.timing("every weekday 9am", "UTC", db.now())

    async def add() -> None:
        async with db.transaction() as tx:
            for number in range(count):
                await storage.add(
                    tx, principal, timing, storage.Job(f"Summarise alert {number}.", actors=[IN_A_GROUP.person])
                )

    async def fire() -> None:
        access, more = config.access(), True
        while more:
            async with db.transaction() as tx:
                more = await ticks.fire_due(tx, access, config)

    figures = {"add them": await stopwatch(add()), "a heartbeat with none due": await stopwatch(fire())}
    await crew.operator("/schedules")
    figures["`/schedules`"] = await stopwatch(crew.operator("/schedules"))
    async with db.transaction() as tx:
        await tx.run("UPDATE schedules SET next_at = :now")
    return figures | {"fire them all": await stopwatch(fire())}


async def whole_database(crew: Crew, count: int) -> Figures:
    """The commands whose job is to read every row."""
    await seed(crew.db, count)
    backup = str(crew.folder / "backup.db")
    figures = {f"`crewline {box} --jsonl`": await crewline(crew, box, "--jsonl") for box in ("inbox", "outbox")}
    figures["`crewline backup`"] = await crewline(crew, "backup", backup)
    await crew.configure(store={"url": "sqlite:///restored.db"})
    figures["`crewline restore`, to SQLite"] = await crewline(crew, "restore", backup)
    if postgres.programs():
        with postgres.PostgresServer(durable=True) as server:
            figures["`crewline move`"] = await crewline(crew, "move", await server.new_database())
    return figures


INPUTS = (
    ("A transcript of {:,} steps", transcript, 200),
    ("An answer of {:,} bytes", answer, 1_000_000),
    ("A plan of {:,} tasks", plan, 1000),
    ("{:,} schedules", schedules, 10_000),
    ("{:,} finished tasks", whole_database, 30_000),
    ("A repository of {:,} files", features.code, 20_000),
    ("{:,} skills", features.skills, 500),
    ("{:,} teammates, runbooks and repositories", features.reload, 500),
    ("{:,} watched pull requests", features.watched, 500),
)
SMALLEST = {transcript: 10, answer: 250_000, plan: 30, schedules: 10, whole_database: 10}
SMALLEST |= {features.code: 20, features.skills: 10, features.reload: 10, features.watched: 10}


async def measure(new_database: Callable[[], Awaitable[str]], runs: int, scale: float) -> list[list[str]]:
    """The full size takes seconds, which is steady enough to run once."""
    rows = []
    for label, scenario, full_size in INPUTS:
        size, found = max(round(full_size * scale), SMALLEST[scenario]), []
        for amount in [size // 10] * runs + [size]:
            async with crew_on(await new_database()) as crew:
                found.append(await scenario(crew, amount))
        for what, whole in found.pop().items():
            tenth = statistics.median(figures[what] for figures in found)
            rows.append([f"{label.format(size)}: {what}", figure(tenth), figure(whole), f"{figure(whole / tenth)} ×"])
    return rows
