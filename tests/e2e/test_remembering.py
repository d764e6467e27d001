"""Two jobs that need a memory, each asked for in plain words."""

import re

from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_both_stores
from tests.support.scenes import with_button
from tests.support.scripts import echo

SCRIPT = "printf 'postgres wins by %s ms' $((40 + 2))"


@on_both_stores
async def test_a_past_decision_is_found_cited_and_done_again(real, chat, model, bubblewrap):
    def found(request):
        return int(re.search(r"^#(\d+) \|", request.result, re.MULTILINE)[1])

    compare = (Call("write_file", path="compare.sh", content=SCRIPT), Call("attach_file", path="compare.sh"))
    model.on("Compare the databases", *compare, Call("bash", command="sh missing"), "We decided on PostgreSQL.")
    model.on("who runs it", "Priya looks after the database.")
    model.on("What did we decide", Call("search", words="decide database"), echo)
    model.on(
        "like last time",
        Call("search", words="comparing database"),
        lambda request: Call("show_task", number=found(request)),
        lambda request: Call("show_task", number=1, file=int(re.search(r"(\d+)\. compare.sh", request.result)[1])),
        lambda request: Call("bash", command=f"sh {re.search('It is at (.*).', request.result)[1]}"),
        echo,
    )
    await real.start()
    chat.command(ANN, "/task Compare the databases")
    decision = await chat.wait_for("We decided on PostgreSQL.")
    chat.mention(ANN, "And who runs it?")
    await chat.wait_for("Priya")
    await real.quiet()
    await real.kill()
    await real.start()

    chat.mention(BEN, "What did we decide about the database?")
    await chat.wait_for("Result:")
    cited = model.asked("What did we decide")[-1].result
    assert re.search(
        r"#1 \| Compare the databases \| asked by .* \| \w+ \d+ \w+ \d{4} .* \| https://\S+\n.*PostgreSQL", cited
    )
    assert decision.thread.replace(".", "") in cited and "Priya" in cited
    chat.command(BEN, "/task Do it like last time")
    await chat.wait_for("postgres wins by 42 ms")
    shown = model.asked("like last time")[2].result
    assert "1. write_file" in shown and "$((40 + 2))" in shown and "3. bash (failed)" in shown

    assert "PostgreSQL" in (await real.ask("/search databases DECIDED", BEN)).text
    assert "#1" in (await real.ask("/tasks postgresql compare", BEN)).text
    assert "Nothing matches" in (await real.ask("/search database", ADMIN, room=1)).text
    code, output, _ = await real.cli("search", "priya")
    assert code == 0 and "looks after the database" in output


async def test_a_procedure_is_taught_once_and_used_by_a_teammate_after_one_approval(real, chat, model):
    body = "1. Bump the version.\n2. Tag it."
    model.on("Remember how", Call("save_skill", name="release", description="Use it to release anything", body=body))
    model.on("Release 2.0", Call("load_skill", name="release"), echo, agent="teammate")
    await real.start()
    chat.mention(ANN, "Remember how we release: bump the version, then tag it.")
    request = await with_button(chat, "Approve")
    assert body in request.text
    assert "not an approver" in (await real.ask("/approve 1", ANN)).text
    assert "no skills" in (await real.ask("/skills")).text
    await real.quiet()
    await real.kill()
    await real.start()
    chat.press(ADMIN, request, "Approve")
    await chat.wait_for("Saved version 1 of the skill release")

    chat.command(BEN, "/task Release 2.0")
    await real.task(2, "completed")
    told, followed = model.asked("Release 2.0", "teammate")
    assert "release: Use it to release anything" in told.text and "Bump" not in told.text
    assert f'<crewline skill="release">\n{body}\n</crewline>' in followed.result
    assert len(model.asked("Remember how")) == 1
