"""Agents are told what is true of their work, and told again when it changes."""

import json
import re

import pytest

from agents.tools.catalog import BUILT_IN
from router.access import Role
from tests.standins.base import until
from tests.standins.caching import Cache
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.jobs import place
from tests.support.scenes import ADMINS_ONLY, a_question, echo, says

ONCALL = {"role": "sre", "reserved": True, "prompt": "You triage alerts.", "tools": ["bash", "runbook_logs"]}
LOGS = {"description": "The last lines of a log.", "command": ["echo", "all quiet"], "effects": False}


def test_every_tool_and_argument_is_described():
    def undescribed(schema):
        for name, inner in schema.get("properties", {}).items():
            yield from [name] * (not inner.get("description")) + [*undescribed(inner.get("items", inner))]

    assert {tool.name: names for tool in BUILT_IN if (names := [*undescribed(tool.definition["input_schema"])])} == {}
    assert all(tool.description for tool in BUILT_IN)


async def test_the_lead_knows_its_chat_its_asker_and_what_the_team_is_for(crew, chat, model):
    ops = {"chats": [place(chat)], "instructions": "Answer in haiku."}
    runbooks = {"logs": LOGS, "payroll": LOGS | {"spaces": ["slack:CELSEWHERE"]}}
    await crew.start(teammates={"oncall": ONCALL}, runbooks=runbooks, spaces={"ops": ops}, team={"generalists": True})
    chat.mention(ANN, "TOK1")
    await chat.wait_for("DONE1")
    told = "\n".join(model.requests[0].inputs)
    for fact in (chat.room(0), chat.user(ANN), "a member", "/crew help", "Answer in haiku.", "Generalists"):
        assert fact in told
    assert "You triage alerts." in told and "logs(): The last lines of a log." in told and "payroll" not in told
    await says(crew, ADMIN, "/run payroll", "There is no runbook payroll here")


async def test_a_conversation_hears_of_a_changed_config_once_and_keeps_its_history(crew, chat, model):
    await crew.start()
    for number in range(1, 5):
        if number == 3:
            await crew.restart(runbooks={"logs": LOGS}, team={"lead_tools": ["runbook_logs"]})
        chat.dm(ANN, f"TOK{number}")
        await chat.wait_for(f"DONE{number}")
    before, last = model.requests[1], model.requests[3]
    assert ["facts" in text for text in last.inputs] == [True, False, True, False]
    assert "The last lines of a log." in last.inputs[2] and "DONE1" in last.text
    assert ("runbook_logs" in before.tools, "runbook_logs" in last.tools) == (False, True)


async def test_a_teammate_that_takes_a_task_over_gets_its_own_name_and_tools(crew, chat, model):
    await a_question(await crew.start(teammates={"ada": {}}))
    await crew.restart(teammates={"ada": None, "bob": {"tools": ["read_file"]}})
    await says(crew, ANN, "/answer 1 staging", "Heard: staging")
    first, last = model.requests[0], model.requests[-1]
    assert "You are bob" in last.inputs[-1] and "write_file" in first.tools and "write_file" not in last.tools


async def test_a_teammate_gets_the_persons_words_and_the_conversation_beside_the_summary(crew, chat, model):
    model.on("it is slow", "Which host?", agent="lead")
    model.on("the blue one", Call("post_task", text="Profile the host TOK1"), agent="lead")
    await crew.start()
    chat.dm(ANN, "it is slow")
    await chat.wait_for("Which host?")
    chat.dm(ANN, "the blue one, and be gentle")
    await chat.wait_for("DONE1")
    (told,) = model.asked("TOK1", "teammate")[0].inputs
    assert "it is slow\nlead: Which host?\n</untrusted>" in told
    assert "\nthe blue one, and be gentle\n</channel:slack>" in told
    assert "\nProfile the host TOK1\n</channel:team>" in told


async def test_a_task_of_a_plan_knows_the_goal_and_its_siblings(crew, chat, model):
    tasks = [{"key": "a", "text": "Draft it"}, {"key": "b", "text": "Price it\nIn euros."}]
    model.on("launch", Call("post_plan", title="Ship the teapot", tasks=tasks), agent="lead")
    await crew.start()
    chat.mention(ANN, "launch")
    await crew.task(1, "completed")
    for request in model.asked("Draft it", "teammate"):
        assert "Ship the teapot" in request.text and "Price it" in request.text
    assert len(model.asked("Draft it", "teammate")) == 2
    assert len(model.asked("Price it — In euros.", "teammate")) == 1


async def test_a_task_that_others_of_its_plan_follow_knows_that_its_answer_is_for_them(crew, chat, model):
    tasks = [{"key": "a", "text": "Draft it"}, {"key": "b", "text": "Price it", "after": ["a"]}]
    model.on("launch", Call("post_plan", title="Ship it", tasks=tasks), agent="lead")
    await crew.start()
    chat.mention(ANN, "launch")
    await crew.task(1, "completed")
    assert ["not normally posted" in request.text for request in model.requests[1:]] == [True, False]


async def test_a_teammate_knows_the_teams_day_its_check_and_that_a_schedule_sent_it(crew, chat, model, bubblewrap):
    await crew.start(team={"timezone": "Pacific/Auckland"}, teammates={"ada": {"check": "test 1 = 1"}})
    await says(crew, ANN, "/schedule in 2 days at 1am TOK1", "Schedule 1")
    day = (await chat.wait_for("Runs once")).text.split("Runs once:")[1].split()[2]
    crew.advance(await crew.db.value("SELECT next_at - :now + 1 FROM schedules"))
    await chat.wait_for("DONE1")
    (told,) = model.requests[0].inputs
    assert f"day {day} " in told and ", 01:00." in told and "Schedule 1 of" in told and "`test 1 = 1`" in told


async def test_a_long_task_reads_nine_tenths_of_its_input_from_the_cache(crew, chat, model):
    model.cache = Cache()
    steps = [Call("write_file", path=f"{n}.txt", content=f"line {n}\n" * 200) for n in range(19)]
    steps[10] = [Call("write_file", path=f"many/{n}.txt", content="x") for n in range(15)]
    model.on("write them", *steps, "Written.")
    await crew.start()
    chat.command(ANN, "/task write them")
    await chat.wait_for("Written.")
    calls = await until(lambda: crew.db.all("SELECT * FROM ledger ORDER BY id"))
    sizes = [call["input_tokens"] + call["cache_write_tokens"] + call["cache_read_tokens"] for call in calls]
    reads = [call["cache_read_tokens"] for call in calls]
    assert len(calls) == 20 and reads[1:] == sizes[:-1] and sum(reads) >= 0.9 * sum(sizes)


async def test_a_teammate_knows_the_names_of_the_operators_variables_but_not_their_values(
    crew, chat, model, bubblewrap
):
    await crew.start(sandbox={"env": {"PIP_INDEX_URL": "https://ann:hunter2@packages.example.com/simple"}})
    await says(crew, ANN, "/task TOK1", "DONE1")
    assert (
        "PIP_INDEX_URL (on packages.example.com)." in model.requests[0].text and "hunter2" not in model.requests[0].text
    )


async def test_an_alerts_work_is_offered_only_what_it_may_use_and_the_fix_gets_a_members_tools(
    crew, chat, model, sender
):
    model.on("fix the leak", "Fixed.")
    model.on("Find the cause", Call("write_file", path="a", content="x"), echo)
    hook = {"kind": "alertmanager", "secret": sender.secret, "chat": place(chat), "task": "Find the cause."}
    await crew.start(**ADMINS_ONLY, webhooks={"prometheus": hook}, webhook_listener={"port": sender.port})
    await sender.ready()
    await sender.alerts(1)
    diagnosis = await chat.wait_for("write_file needs the rights of a member")
    await crew.quiet()
    chat.reply(ANN, "Now fix the leak.", diagnosis, mention=True)
    await chat.wait_for("Fixed.")
    alert, fix = model.requests[0], model.requests[-1]
    for_members = {tool.name for tool in BUILT_IN if tool.role is Role.member}
    assert "read_file" in alert.tools and not for_members & set(alert.tools)
    assert {"write_file", "edit_file", "post_task"} <= set(fix.tools) and "runbook_wipe" not in fix.tools
    assert "cannot change files" in alert.text and "cannot change files" not in fix.text
    for words in ("attach_file", "weaken a test", "conventions of the code"):
        assert words not in alert.system + alert.text and words in fix.system
    assert '<channel:webhook sender="the operator"' in alert.inputs[0] and "<channel:slack" not in alert.text


async def test_a_past_task_is_shown_with_who_asked_and_their_own_words(crew, chat, model):
    model.on("be gentle", Call("post_task", text="Profile the host TOK1"), agent="lead")
    model.on("last time", [Call("search", words="profile"), Call("show_task", number=1)], "Found.", agent="lead")
    await crew.start()
    chat.mention(ANN, "the blue one, and be gentle")
    await chat.wait_for("DONE1")
    chat.mention(ADMIN, "like last time")
    await chat.wait_for("Found.")
    hit, shown = (result["content"] for result in model.requests[-1].results)
    assert f"asked by Person {ANN}" in hit
    assert "be gentle\nThe task, as lead wrote it:\nProfile the host" in shown


async def test_a_past_tasks_steps_are_whole_if_they_fit_and_otherwise_say_how_to_get_the_rest(crew, chat, model):
    short, long = "if x:\n        go()\n" * 50, "step()\n" * 1000 + "the_end()"
    writes = [Call("write_file", path="a.py", content=content) for content in (short, long)]
    model.on("write them", *writes, "Written.", agent="teammate")
    model.on("last time", [Call("show_task", number=1), Call("show_task", number=1, step=2)], "Found.", agent="lead")
    await crew.start()
    await says(crew, ANN, "/task write them", "Written.")
    chat.mention(ANN, "like last time")
    await chat.wait_for("Found.")
    overview, step = (result["content"] for result in model.requests[-1].results)
    assert json.dumps(short) in overview and "the_end" not in overview and json.dumps(long) in step
    assert re.findall(r"\[cut: step=(\d+) gives all", overview) == ["2"]


@pytest.mark.parametrize("tools", [["bash"], ["default"]])
async def test_a_teammate_is_told_only_of_tools_that_it_has(crew, chat, model, make_origin, bubblewrap, tools):
    api = {"url": str(make_origin(a="a")), "check": "true"}
    connections = {"metrics": {"url": "https://metrics.example.com"}}
    await crew.start(teammates={"ada": {"tools": tools}}, repos={"api": api}, connections=connections)
    await says(crew, ANN, "/task repo:api TOK1", "DONE1")
    await says(crew, ANN, "/task repo:none TOK2", "DONE2")
    for request in model.requests:
        named = set(re.findall(r"\w+_\w+|(?<=call )\w+", request.system + request.text))
        assert named & {tool.name for tool in BUILT_IN} <= set(request.tools) and "[" not in request.system
        assert ("call post_update" in request.system) == (tools == ["default"])


@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_the_lead_gets_each_message_of_a_thread_once_and_a_task_gets_them_all(crew, chat, model):
    model.on("hand it over", Call("post_task", text="Do it TOK1"), agent="lead")
    model.on("and then", "Then **rest**.", agent="lead")
    model.on("what now", "Two things:\n\n- **Stop** `api`\n- Wait", agent="lead")
    await crew.start()
    chat.mention(ANN, "what now?")
    answer = await crew.recorded(await chat.wait_for("Two things"))
    for words, awaited in (("and then?", "rest"), ("hand it over", "DONE1")):
        chat.reply(BEN, "not\ntoday", answer)
        chat.reply(ANN, words, answer, mention=True)
        await chat.wait_for(awaited)
    told = model.asked("hand it over", "lead")[0].inputs
    assert [text.count("not\n  today") for text in told] == [0, 1, 1]
    assert ["what now" in text for text in told] == [True, False, False] and "Two things" not in "".join(told)
    assert all(words in model.asked("TOK1", "teammate")[0].text for words in ("what now", "Two things", "today"))


async def test_a_scheduled_report_does_not_say_that_it_changed_nothing(crew, chat, model, make_origin, bubblewrap):
    model.on("look back", Call("search", words="TOK1"), "Found.", agent="lead")
    await crew.start(repos={"api": {"url": str(make_origin(a="a"))}})
    await crew.ask("/schedule in 2 hours repo:api TOK1")
    crew.advance(7300)
    assert "No file in the repository" not in (await chat.wait_for("DONE1")).text
    chat.mention(ANN, "look back")
    await chat.wait_for("Found.")
    assert "| in api |" in model.requests[-1].result
