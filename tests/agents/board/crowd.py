"""Many teammates in several processes, claiming from one board.

`python -m tests.agents.board.crowd sqlite|postgres` runs it with 10,000 tasks and 64 teammates, and prints the figures.
"""

import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack

from router.store.opening import open_database
from tests.agents.board.bench import Bench
from tests.support.postgres import PostgresServer

PEOPLE, WORK_SECONDS = 7, 0.005


def team_of(size):
    return {f"mate{number}": {} for number in range(size)}


async def claimer(url, node, teammates, room):
    """One process. It prints each task as it starts it, so a task that ran twice shows however the board ends up."""
    db, running = await open_database(url), set()
    board = Bench(db, node=node, **team_of(int(teammates)))

    async def work(task):
        print(json.dumps([task.id, task.owner]))
        await asyncio.sleep(WORK_SECONDS)
        await board.finish(task)

    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.readline)
    while running or await db.all("SELECT 1 FROM tasks WHERE state = 'pending' LIMIT 1"):
        running |= {asyncio.create_task(work(task)) for task in await board.claim(int(room) - len(running))}
        if running:
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
    await db.close()


async def crowd(db, url, tasks, teammates, processes):
    board = await Bench(db, **team_of(teammates)).register()
    await asyncio.gather(*(board.post("work", by=f"person{number % PEOPLE}") for number in range(tasks)))
    pipes, started = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE), []
    try:
        for node in range(processes):
            arguments = map(str, (url, f"node{node}", teammates, teammates // processes))
            started.append(
                await asyncio.create_subprocess_exec(sys.executable, "-m", __spec__.name, *arguments, **pipes)
            )
        for process in started:
            assert await process.stdout.readline() == b"ready\n"
        began = time.monotonic()
        outputs = [output for output, _ in await asyncio.gather(*(process.communicate(b"\n") for process in started))]
    finally:
        for process in started:
            if process.returncode is None:
                process.kill()
    assert [process.returncode for process in started] == [0] * processes
    runs = [json.loads(line) for output in outputs for line in output.splitlines()]
    shares = Counter(dict.fromkeys(team_of(teammates), 0))
    shares.update(owner for _, owner in runs)
    return {
        "runs": len(runs),
        "tasks_run": len({number for number, _ in runs}),
        "completed": await db.value("SELECT count(*) FROM tasks WHERE state = 'completed'"),
        "busiest": max(shares.values()),
        "least_busy": min(shares.values()),
        "by_process": [len(output.splitlines()) for output in outputs],
        "seconds": round(time.monotonic() - began, 1),
    }


async def main(store):
    with ExitStack() as stack:
        server = stack.enter_context(PostgresServer()) if store == "postgres" else None
        for processes in (4, 1):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            db = await open_database(url := await server.new_database() if server else f"sqlite:///{folder}/db")
            print(store, await crowd(db, url, 10_000, 64, processes), flush=True)
            await db.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]) if len(sys.argv) == 2 else claimer(*sys.argv[1:]))
