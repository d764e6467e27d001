"""What a quiet thread leaves in memory. With CREWLINE_THREADS=2000, this has the size that the docs report."""

import gc
import os
import sys

import pytest

from agents.model.transcript import Transcript
from tests.standins.base import ROOMS, until
from tests.standins.model import Call
from tests.support.crew import ANN

THREADS, AT_ONCE = int(os.environ.get("CREWLINE_THREADS", "200")), 10
OUTPUT = "\n".join(f"line {number:05} {'x' * 39}" for number in range(2000))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
async def test_memory_levels_off_over_threads_with_large_output_and_an_old_one_resumes(cluster, chat, model):
    # The transcript holds the 100 KB whole, in the call that writes it, and again as far as the tool returns it.
    model.on("dig", Call("write_file", path="log", content=OUTPUT), Call("read_file", path="log"), "Dug.")
    model.on("what did you find", lambda request: f"I remember {len(request.results)} results.")
    model.keep_requests, cluster.options["lease_scale"] = False, 10
    await cluster.configure(budget={"per_person_daily_usd": 1e6, "daily_usd": 1e6}, team={"max_active": AT_ONCE})
    node = cluster.add()
    await cluster.listening()
    megabytes = []
    for number in range(1, THREADS + 1):
        chat.mention(ANN, "!task dig", room=number % ROOMS)
        if number % AT_ONCE == 0:
            await until(lambda number=number: len(chat.showing("Dug.")) == number)
            megabytes.append(round(node.megabytes, 1))
    print("MB:", megabytes[len(megabytes) // 10 - 1 :: len(megabytes) // 10])
    kept_if_leaking = THREADS / 2 * len(OUTPUT) / 1e6
    assert megabytes[-1] - megabytes[len(megabytes) // 2] < kept_if_leaking / 2
    chat.reply(ANN, "what did you find?", chat.showing("Dug.")[0], mention=True)
    await chat.wait_for("I remember 2 results.")


async def test_a_finished_run_is_freed_without_waiting_for_the_collector(crew, chat):
    def transcripts():
        return sum(type(found) is Transcript for found in gc.get_objects())

    await crew.start()
    gc.collect()
    gc.disable()
    before = transcripts()
    try:
        chat.dm(ANN, "TOK1")
        chat.command(ANN, "/task TOK2")
        await chat.wait_for("DONE1"), await chat.wait_for("DONE2")
        await until(lambda: transcripts() <= before)
    finally:
        gc.enable()
