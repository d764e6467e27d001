"""Commands as people type them, in chat and on the command line."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.knowledge import index
from bot.commands import parsing
from bot.commands.table import COMMANDS
from router.failures import Refused
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN
from tests.support.marks import on_both_stores, on_every_platform

NO_MODEL = {"model": {"api_key": None, "base_url": None}}


@pytest.mark.parametrize(
    "typed",
    [
        '/task p:high at:"fri 9am" tag:db check it: to:nobody',
        "/Task P:High At:“fri 9am” Tag:DB check it: to:nobody",
        "/task\np:high\nat:‘Fri 9 AM’\ntag:db\ncheck it: to:nobody\n",
        '  !TASK  priority:high\u00a0at:"friday 09:00" tag:#db  check it: to:nobody',
        "/task@crew_bot p:high at:„fri 9am“ tag:db -- check it: to:nobody",
    ],
)
async def test_a_command_reads_the_same_however_a_phone_types_it(crew, chat, typed):
    await crew.start()
    chat.dm(ANN, typed)
    task = await crew.task(1, "scheduled")
    assert (task.text, task.priority, task.route) == ("check it: to:nobody", 1, "db")
    assert task.spec.starts.startswith("Fri") and task.spec.starts.endswith("09:00 UTC")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("!task", "Usage: /task"),
        ("!task p: high do it", "no space"),
        ('!task at:"fri 9am do it', "quote is not closed"),
        ("!task p:soon do it", "urgent, high, normal, low"),
        ("!task after:9 do it", "no task #9"),
        ("!task after:1, 2 do it", "no space"),
        ("!task repo:api do it", "no repository api"),
        ("!show", "Usage: /crew show N"),
        ("!cancel seven", "Usage: /crew cancel N"),
        ("!show 99999999999999999999999", "not a number"),
        ("!tsks", "Did you mean /crew tasks"),
        ("!run helth", "Did you mean health"),
    ],
)
async def test_a_bad_command_says_what_is_wrong_and_does_nothing(crew, chat, model, typed, said):
    await crew.start()
    chat.dm(ANN, typed)
    assert said in (await until(lambda: chat.shown))[0].text.replace("`", "")
    assert (await crew.db.value("SELECT count(*) FROM tasks"), model.calls) == (0, 0)


async def test_a_path_or_an_exclamation_is_talk(crew, chat):
    await crew.start()
    for number, text in enumerate(("/var/log is full", "/opt is full", "!important")):
        chat.dm(ANN, f"{text} TOK{number}")
        await chat.wait_for(f"DONE{number}")


@on_both_stores
async def test_no_arguments_break_any_command(crew):
    await crew.configure()
    await crew.operator("/task one")
    odd = [
        "",
        "1",
        "#1 x",
        "-1",
        "0",
        "9" * 15,
        "9" * 30,
        "1.1",
        '"',
        "é\x00\ud800",
        "page:9999",
        "delete 1",
        "%_\\",
        "x" * 9000,
    ]
    for name in COMMANDS:
        for text in odd:
            assert (await crew.operator(f"/{name} {text}")).text


@given(st.text(st.sampled_from(list("ap:=,- \n\"“”'1")), max_size=30))
def test_any_arguments_are_read_or_refused(text):
    try:
        options, rest = parsing.leading_options(text, ("priority",))
        assert text.endswith(rest) and all(options.values())
        assert sum(len(key) + len(value) for key, value in parsing.words(text)) <= len(text)
    except Refused as refusal:
        assert str(refusal)


@given(st.text(st.sampled_from(list("a $;\\(\"'“”’=")), min_size=1, max_size=12))
def test_a_quoted_value_reads_back_the_same(value):
    assert parsing.words(f"key={parsing.quoted(value)} next") == [("key", value), ("", "next")]


@on_every_platform
async def test_a_long_list_is_paged_by_buttons(crew, chat):
    await crew.start(**NO_MODEL)
    for number in range(1, 21):
        chat.command(ANN, f"/task item {number}.")
    await crew.task(20)
    await until(lambda: len(chat.shown) == 20)
    first = await crew.ask("/tasks")
    assert (first.text.count("[ ]"), list(first.buttons)) == (15, ["Next"])
    chat.press(ANN, first, "Next")
    second = (await until(lambda: [shown for shown in chat.shown if "Previous" in shown.buttons]))[0]
    assert second.text.count("[ ]") == 5


@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_errors_and_private_facts_are_shown_to_the_asker_alone(crew, chat):
    await crew.start()
    for typed in ("/show 7", "/whoami", "/cost", "/inbox"):
        assert (await crew.ask(typed)).only_for == chat.user(ANN)
    assert (await crew.ask("/tasks", ADMIN)).only_for == ""


async def test_make_this_a_task_reads_no_options_from_someone_elses_words(crew, chat):
    await crew.start(**NO_MODEL)
    said = chat.chatter(ADMIN, "p:urgent repo:api the build is red")
    chat.shortcut(ANN, said)
    task = await crew.task(1)
    assert (task.text, task.spec.repo, task.requester) == (
        "Deal with this message: “p:urgent repo:api the build is red”",
        "",
        f"slack:{chat.user(ANN)}",
    )
    assert (await chat.wait_for("#1")).thread == said.id


@on_both_stores
async def test_the_command_line_works_before_and_while_the_service_runs(real, chat):
    await real.configure()
    code, output, errors = await real.cli("post", "p:high", "at:in 2 hours", "later TOK1")
    assert (code, output.splitlines()[0], "No worker is running" in errors) == (0, "Posted #1: later TOK1", True)
    await real.start()
    assert (await real.cli("post", "-", "--wait", stdin="now\nTOK2\n"))[:2] == (0, "DONE2\n")
    assert "[x] #2 now TOK2 (mate-1)" in (await real.cli("tasks"))[1]
    listed = json.loads((await real.cli("tasks", "--json"))[1])
    assert [(task["id"], task["state"], task["priority"], task["result"]) for task in listed] == [
        (1, "scheduled", "high", None),
        (2, "completed", "normal", "DONE2"),
    ]
    assert (await real.cli("retry", "2"))[::2] == (
        1,
        "#2 is completed. Only a failed or cancelled task can be retried.\n",
    )
    for arguments, said in (
        (["show", "2"], "DONE2"),
        (["team"], "generalist"),
        (["inbox"], "Nothing waits"),
        (["help"], "Post a task"),
    ):
        assert said in (await real.cli(*arguments))[1]


async def test_piped_chat_does_real_work_with_a_model(real, model):
    await real.configure(slack=None)
    code, output, _ = await real.cli("chat", stdin="hello TOK1\r\n/task TOK2\n/tasks\n")
    assert code == 0
    assert output.index("DONE1") < output.index("DONE2") < output.index("[x] #1 TOK2 (mate-1)")


async def test_slack_is_told_commands_that_it_can_type_and_a_models_paths_stay(crew, chat, model):
    model.on("job", Call("ask_person", question="Is `/tasks` the route?"), lambda request: f"Heard {request.result}.")
    await crew.start()
    assert "/crew help" in (await crew.ask("/tsks")).text
    chat.command(ANN, "/task job")
    question = await chat.wait_for("has a question")
    assert "!answer 1" in question.text and "/tasks" in question.text
    chat.reply(ANN, "!answer 1 it is", question)
    await chat.wait_for("Heard it is.")


async def test_a_search_shows_an_answer_without_its_marks_and_a_commands_output_as_it_was(crew, chat, model):
    model.on("look into it", "The **quince** job in `cron.py` broke.")
    await crew.start(runbooks={"list": {"command": ["echo", "# quince **/*.py **"]}})
    for number, command in enumerate(("/task look into it", "/run list"), 1):
        chat.command(ANN, command)
        await crew.task(number, "completed")
    await index.catch_up(crew.db)
    found = (await crew.operator("/search quince")).text.replace("\\", "")
    assert "The quince job in cron.py broke." in found and "# quince **/*.py **" in found
