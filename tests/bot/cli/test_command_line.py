"""The command line speaks of its own commands, and forgives the usual slips."""

import asyncio
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.main import get_command
from typer.testing import CliRunner

from bot.cli.arguments import command_text
from bot.cli.main import app
from bot.commands import in_shell, parsing
from bot.commands.table import COMMANDS
from router.failures import Misconfigured
from router.store import bulk, copying
from router.store.opening import open_database
from tests.support.crew import ANN

CHAT_COMMAND = re.compile(rf"(?<![\w/])/({'|'.join(COMMANDS)})\b")
NAMES = list(get_command(app).commands)


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in in_shell.ONLY_IN_CHAT])
def test_a_chat_command_is_respelled_as_one_that_exists(name):
    typed = re.search(r"crewline (\w+) 3", in_shell.respelled(f"Try `/{name} 3`.", COMMANDS))[1]
    assert typed in NAMES and typed != "run"


@pytest.mark.parametrize("markdown", ["`/tmp`", "`/run/lock`", "`/web`", r"\`/status\`", "GET /status"])
def test_what_is_no_command_here_is_left_alone(markdown):
    assert in_shell.respelled(markdown, COMMANDS) == markdown


@pytest.mark.parametrize("name", NAMES)
def test_help_explains_every_command_in_the_shell_s_terms(name):
    explained = CliRunner().invoke(app, ["help", name])
    assert explained.exit_code == 0 and f"Usage: crewline {name}" in explained.output
    assert not CHAT_COMMAND.search(explained.output) and "list[str]" not in explained.output


async def test_answers_and_refusals_name_what_to_type_in_a_shell(real):
    await real.configure()
    for arguments, said in (
        (["tasks"], "`crewline post TEXT`"),
        (["cancel", "x"], "Usage: `crewline cancel N`"),
        (["runbook"], "`crewline runbook health`"),
        (["run", "health"], "crewline runbook health"),
        (["pause"], "`crewline resume`"),
        (["status"], "paused all work"),
    ):
        output = "".join((await real.cli(*arguments))[1:])
        assert said in output and not CHAT_COMMAND.search(output)


async def test_a_request_says_how_to_respond_in_a_shell_and_keeps_its_own_words(crew, chat):
    steps = [{"name": "a", "question": "Is `/status` up?"}, {"name": "b", "approval": "Go?", "after": []}]
    await crew.start(runbooks={"check": {"steps": steps}})
    chat.command(ANN, "/run check")
    await crew.task(2, "waiting"), await crew.task(3, "waiting")
    question, approval = [(await crew.operator(f"/show {n}")).text.replace("\\", "") for n in (2, 3)]
    assert "Run `crewline answer 2 …`" in question and "Is `/status` up?" in question
    assert "`crewline approve 3` or `crewline deny 3 REASON`." in approval and not CHAT_COMMAND.search(approval)


async def test_a_runbook_is_scheduled_under_either_name(crew):
    await crew.configure()
    assert "/run health" in (await crew.operator("/schedule tomorrow 9am /runbook health")).text


async def test_the_config_can_come_first_and_a_backup_s_folder_is_made(crew, tmp_path):
    await crew.configure()
    folder = tmp_path / "new" / "backups"
    done = await asyncio.to_thread(CliRunner().invoke, app, ["--config", str(crew.path), "backup", f"{folder}/"])
    assert done.exit_code == 0, done.output
    assert [path.suffix for path in folder.iterdir()] == [".db"]


async def test_a_runbook_gets_its_arguments_as_typed_now_and_on_a_schedule(real):
    await real.start(runbooks={"two": {"command": ["printf", "<%s>", "{a}", "{b}"], "params": {"a": {}, "b": {}}}})
    values, printed = ("hotfix: production", 'b="it\'s" “on”'), '<hotfix: production><"it\'s" “on”>'
    assert (await real.cli("runbook", "two", *values, "--wait"))[:2] == (0, f"{printed}\n")
    await real.cli("schedule", "at:tomorrow 9am", "/run", "two", *values)
    await real.cli("schedules", "run", "1")
    assert (await real.task(2, "completed")).result == printed


@given(st.lists(st.tuples(st.sampled_from(["", "key"]), st.text("a :\"'“”’\\", max_size=8)), max_size=3))
def test_any_value_reaches_a_runbook_unchanged(pairs):
    words = [f"{key}={value}" if key else value for key, value in pairs]
    assert parsing.words(command_text("run", words)) == pairs


@pytest.mark.parametrize(
    ("name", "words", "text"),
    [
        ("notes", ["add", "db: is slow", "a=b c", "today"], "add db: is slow a=b c today"),
        ("task", ["at:fri 9am", "hotfix: prod", "to:do list", "now"], 'at:"fri 9am" hotfix: prod to:do list now'),
        ("task", ["p:high fix it"], "p:high fix it"),
        ("schedule", ["tz:Asia/Hong Kong", "fri 9am", "to:a b", "x"], 'tz:"Asia/Hong Kong" fri 9am to:"a b" x'),
        ("schedule", ["fri", "9am", "read", "to:do list", "/run", "a b"], "fri 9am read to:do list /run a b"),
        ("schedule", ["fri", "9am", "/run", "two", "a b"], 'fri 9am /run two "a b"'),
    ],
)
def test_only_an_options_value_is_quoted_and_text_is_left_alone(name, words, text):
    assert command_text(name, words) == text


@pytest.mark.parametrize(
    "command", ["pause", "post hello", "tasks --json", "reload", "backup", "move postgresql://db.example.com/a"]
)
def test_a_command_refuses_a_missing_database_and_makes_none(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "crewline.toml").write_text('[store]\nurl = "sqlite:///data/crewline.db"')
    error = CliRunner().invoke(app, [*command.split(), "--config", str(config)]).exception
    assert isinstance(error, Misconfigured)
    assert f"no crewline database at {tmp_path}/data/crewline.db" in str(error) and "CREWLINE_STORE_URL" in str(error)
    assert list(tmp_path.iterdir()) == [config]


async def test_an_empty_postgresql_database_is_refused_and_stays_empty(postgres_server):
    url = await postgres_server.new_database()
    with pytest.raises(Misconfigured, match="no crewline database at that PostgreSQL address"):
        await open_database(url, create=False)
    async with bulk.opened(url) as tables:
        assert await copying.format_of(tables) == 0
