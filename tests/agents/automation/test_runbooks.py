import json
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.automation.runbooks import params
from agents.config.runbooks import ParamSettings, RunbookSettings
from bot.config import loading
from router.failures import Misconfigured, Refused
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.jobs import asked, in_thread_of, lines, recorder
from tests.support.marks import on_both_stores, on_every_platform

TRUE = ["true"]
TEXT = {"text": {}}


def step(name, command=TRUE, **more):
    return {"name": name, "command": command, **more}


@on_every_platform
async def test_health_needs_no_model_and_a_task_that_does_says_what_to_set(crew, chat):
    await crew.start(model=None)
    chat.command(ANN, "/run health")
    answer = await chat.wait_for("Disk:")
    assert "Memory:" in answer.text and "Load:" in answer.text
    assert in_thread_of(answer, await chat.wait_for("#1 health"))
    await crew.task(1, "completed")
    chat.command(ANN, "/task think")
    await chat.wait_for("ANTHROPIC_API_KEY")
    assert (await crew.task(2)).state == "pending"


@pytest.mark.parametrize("start", ["", "nohup", "setsid nohup"])
async def test_a_service_that_a_runbook_starts_keeps_running_and_can_log(crew, chat, tmp_path, start):
    # It logs more than a pipe holds, and only after crewline has stopped.
    service = "for _ in $(seq 600); do test -e go && break; sleep 0.1; done; head -c 1000000 /dev/zero && touch alive"
    command = ["sh", "-c", f"echo restarted; {start} sh -c '{service}' &"]
    await crew.start(runbooks={"restart": {"command": command, "cwd": str(tmp_path)}})
    chat.command(ANN, "/run restart")
    assert (await crew.task(1, "completed")).result == "restarted"
    await crew.stop()
    (tmp_path / "go").touch()
    await until((tmp_path / "alive").exists)


async def test_hostile_values_stay_plain_arguments_or_are_refused(crew, chat, tmp_path):
    ran, victim = tmp_path / "ran", tmp_path / "victim"
    victim.touch()
    declared = {"text": {}, "count": {"type": "integer", "default": 1}}
    await crew.start(runbooks={"say": {"command": recorder(ran, "{text}", "n={count}"), "params": declared}})
    plain = [f"; rm {victim}", f"$(rm {victim})", f"`rm {victim}`", "a && b | c > d", "{count}", "*"]
    for number, value in enumerate(plain, 1):
        chat.command(ANN, f'/run say "{value}"')
        await crew.task(number, "completed")
    await crew.quiet()
    for typed, cause in [
        ("-rf", "start with a dash"),
        ("logs/../../crewline.db", "out of a folder"),
        ("text=--help", "start with a dash"),
        ('"a\nb"', "line break"),
        ("a\u202eb", "invisible"),
        ("a count=-9", "at least 0"),
        ("a count=1;id", "whole number"),
        ("a cuont=1", "Did you mean count?"),
        ("", "text is missing"),
        ("a 1 b", "too many"),
    ]:
        answer = await crew.ask(f"/run say {typed}")
        assert cause in answer.text and "Usage: /crew run say text=TEXT [count=N]" in answer.text
    assert list(map(json.loads, lines(ran))) == [[value, "n=1"] for value in plain]
    assert victim.exists()


@given(st.text(), st.sampled_from(["string", "integer", "boolean"]))
def test_no_accepted_value_is_an_option_or_holds_a_hidden_character(typed, kind):
    try:
        value = params.checked_value("x", ParamSettings(type=kind), typed)
    except Refused:
        return
    assert value.isprintable() and not value.startswith("-")


@pytest.mark.parametrize(
    ("runbook", "cause"),
    [
        ({"steps": [step("a", after="b"), step("b")]}, "wait for each other: a → b → a"),
        ({"steps": [step("a", after="ghost")]}, "waits for ghost"),
        ({"steps": [step("a"), step("a")]}, "two steps are named a"),
        ({"steps": [step("a", ["echo", "{steps.b}"]), step("b")]}, "uses {steps.b}"),
        ({"steps": [step("a", agent="too")]}, "exactly one of"),
        ({"command": ["echo", "{ghost}"]}, "no parameter ghost"),
        ({"command": "echo hello"}, "write it as a list"),
        ({"command": ["{text}"], "params": TEXT}, "takes its program"),
        ({"command": ["sh", "-c", "echo {text}"], "params": TEXT}, "inside a script"),
        ({"command": ["sudo", "bash", "-c", "-euo", "pipefail", "echo {text}"], "params": TEXT}, "inside a script"),
        ({"command": ["node", "--eval={text}"], "params": TEXT}, "inside a script"),
        ({"command": ["ssh", "web", "echo", "{text}"], "params": TEXT}, "to ssh"),
    ],
)
def test_a_broken_runbook_is_refused_at_start_up_by_name(runbook, cause):
    with pytest.raises(Misconfigured) as error:
        loading.parse({"runbooks": {"ship": runbook}}, None, {})
    assert "ship" in str(error.value) and cause in str(error.value)


@pytest.mark.parametrize(
    "command",
    [
        ["python3", "deploy.py", "-e", "{text}"],
        ["sh", "-c", 'echo "$1" ${HOME}', "sh", "{text}"],
        ["kubectl", "get", "node", "{text}"],
        ["ssh", "web", "restart", "{unit}"],
    ],
)
def test_a_value_may_be_an_ordinary_argument_of_any_program(command):
    assert RunbookSettings(command=command, params=TEXT | {"unit": {"choices": ["api"]}}).command == tuple(command)


@pytest.mark.parametrize(("first", "expected"), [("true", ["tidy", "next"]), ("false", ["undo", "tidy"])])
async def test_steps_follow_the_last_ordinary_step(crew, chat, tmp_path, first, expected):
    ran = tmp_path / "ran"
    whens = {"undo": "failure", "tidy": "always", "next": "success"}
    later = [step(name, recorder(ran, name), when=when) for name, when in whens.items()]
    await crew.start(runbooks={"job": {"steps": [step("work", [first]), *later]}})
    chat.command(ANN, "/run job")
    await crew.task(1, "completed" if first == "true" else "failed")
    assert [json.loads(line)[0] for line in lines(ran)] == expected


async def test_steps_share_a_folder_and_an_output_is_checked_like_a_parameter(crew, chat, tmp_path):
    steps = [
        step("make", ["sh", "-c", "echo --force > flag"]),
        step("read", ["cat", "flag"]),
        step("use", recorder(tmp_path / "ran", "{steps.read}")),
    ]
    await crew.start(runbooks={"job": {"steps": steps}})
    chat.command(ANN, "/run job")
    await chat.wait_for("{steps.read} cannot start with a dash")
    assert lines(tmp_path / "ran") == []


async def test_a_command_gets_only_its_own_secrets_and_each_failure_names_its_cause(crew, chat, variables):
    variables(MINE="the-runbooks-own-secret", OTHER="another-secret", XDG_RUNTIME_DIR="/run/user/1000")
    runbooks = {
        "show": {"command": ["env"], "secrets": ["MINE"]},
        "slow": {"command": ["sleep", "60"], "timeout_seconds": 0.1},
        "gone": {"command": ["no-such-program"]},
        "keyless": {"command": TRUE, "secrets": ["NOT_SET_ANYWHERE"]},
        "guarded": {"command": TRUE, "role": "admin"},
    }
    await crew.start(runbooks=runbooks)
    for name in runbooks:
        chat.command(ANN, f"/run {name}")
    shown = (await chat.wait_for("MINE=[redacted]")).text
    assert "OTHER" not in shown and "XDG_RUNTIME_DIR=/run/user/1000" in shown  # `systemctl --user` needs it.
    assert "may have taken effect in part" in (await chat.wait_for("time limit of 0.1 s")).text
    for cause in ("Could not start no-such", "NOT_SET_ANYWHERE is not set", "Only an admin"):
        await chat.wait_for(cause)


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({"command": ["touch", "ran", "more"]}, False),
        ({"env": {"DB": "postgres://app:first-password@production"}}, False),
        ({"secrets": ["PATH"]}, False),
        ({"cwd": "/"}, False),
        ({"env": {"DB": "postgres://app:rotated-password@staging"}, "timeout_seconds": 5}, True),
    ],
)
async def test_what_was_approved_is_not_run_once_the_config_has_changed(crew, chat, tmp_path, change, runs):
    env = {"DB": "postgres://app:first-password@staging"}
    ship = {"command": ["touch", str(tmp_path / "ran")], "approval": True, "env": env}
    await crew.start(runbooks={"ship": ship})
    chat.command(ANN, "/run ship")
    await asked(chat, "Run the runbook ship")
    await crew.restart(runbooks={"ship": ship | change})
    await crew.operator("/approve 1")
    task = await crew.task(1, "completed" if runs else "failed")
    assert ("ship has changed in the config" not in task.result) == (tmp_path / "ran").exists() == runs


@pytest.mark.parametrize(
    ("name", "before", "after", "noticed"),
    [
        ("DB_DSN", "host=staging dbname=app", "host=production dbname=app", True),
        ("DB_DSN", "postgres://app@staging/app", "postgres://app@production/app", True),
        ("DB_DSN", "host=staging password=fig1", "host=production password=fig1", True),
        ("REDIS_KEY", "staging:jobs", "production:jobs", True),
        ("VAULT_SECRET", "staging/api", "production/api", True),
        ("BACKEND", "bucket=state key=staging", "bucket=state key=production", True),
        ("COMMIT", "9f8e7d6c5b4a39281706f5e4", "0a1b2c3d4e5f60718293a4b5", True),
        ("PASSWORD_FILE", "/etc/staging", "/etc/production", True),
        ("DB_DSN", "host=staging password=fig1", "host=staging password=plum2", False),
        ("DB_PASSWORD", "swordfish", "clementine", False),
        ("API_TOKEN", "x8Kq2mN4vB7cR1tY", "Zq8xV2nL7pR4wS9d", False),
    ],
)
def test_only_a_rotated_secret_is_no_change(name, before, after, noticed):
    then, now = (RunbookSettings(command=("ship",), env={name: value}).variables for value in (before, after))
    assert (then != now) == noticed


async def test_another_path_to_the_same_folder_is_no_change(crew, chat, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    ship = {"command": ["touch", "ran"], "approval": True, "cwd": str(tmp_path / "link")}
    await crew.start(runbooks={"ship": ship})
    chat.command(ANN, "/run ship")
    await asked(chat, "Run the runbook ship")
    await crew.restart(runbooks={"ship": ship | {"cwd": str(tmp_path)}})
    await crew.operator("/approve 1")
    assert await crew.task(1, "completed") and (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("printed", "argument", "cause"),
    [
        ("", "/srv/releases/{steps.old}", "is empty, and is part of a path"),
        ("", "{steps.old}/cache", "is empty, and is part of a path"),
        (r"caf\351", "{steps.old}", "is not UTF-8"),
    ],
)
async def test_an_output_that_would_name_another_file_is_no_argument(crew, chat, tmp_path, printed, argument, cause):
    steps = [step("old", ["printf", printed]), step("remove", recorder(tmp_path / "ran", argument))]
    await crew.start(runbooks={"tidy": {"steps": steps}})
    chat.command(ANN, "/run tidy")
    assert cause in (await crew.task(3, "failed")).result
    assert lines(tmp_path / "ran") == []


async def test_output_that_comes_through_a_child_is_kept(crew, chat):
    await crew.start(runbooks={"ship": {"command": ["bash", "-c", "exec > >(sleep 0.05; cat) 2>&1; echo shipped"]}})
    chat.command(ANN, "/run ship")
    assert (await crew.task(1, "completed")).result == "shipped"


def held_up(folder):
    """Notes its start, and ends once `go` exists or the test's folder is gone, or after a minute."""
    wait = f"for n in $(seq 1200); do test -e {folder}/go -o ! -d {folder} && break; sleep 0.05; done"
    return ["sh", "-c", f"echo started >> {folder}/ran; {wait}"]


@on_both_stores
@pytest.mark.parametrize(
    ("stop", "decision", "state"),
    [(signal.SIGKILL, "It is done", "completed"), (signal.SIGTERM, "Give up", "failed")],
)
async def test_a_step_with_outside_effects_never_runs_twice_unasked(real, chat, tmp_path, stop, decision, state):
    steps = [step("deploy", held_up(tmp_path)), step("announce", recorder(tmp_path / "announced"))]
    await real.start(runbooks={"ship": {"steps": steps}})
    chat.command(ANN, "/run ship")
    await until(lambda: lines(tmp_path / "ran"))
    await real.kill(stop)
    (tmp_path / "go").touch()
    await real.start()
    chat.press(BEN, await asked(chat, "was interrupted", decision), decision)
    await real.task(1, state)
    assert len(lines(tmp_path / "ran")) == 1
    assert len(lines(tmp_path / "announced")) == (state == "completed")


@pytest.mark.parametrize("effects", [True, False])
async def test_only_a_step_without_effects_runs_again_without_a_new_approval(crew, chat, tmp_path, effects):
    await crew.start(runbooks={"ship": {"command": held_up(tmp_path), "approval": True, "effects": effects}})
    chat.command(ANN, "/run ship")
    chat.press(ADMIN, await asked(chat, "Run the runbook ship"), "Approve")
    await until(lambda: lines(tmp_path / "ran"))
    await crew.stop()
    (tmp_path / "go").touch()
    await crew.start()
    if effects:
        chat.press(ANN, await asked(chat, "was interrupted", "Run it again"), "Run it again")
        request = await asked(chat, "Run this once more")
        assert len(lines(tmp_path / "ran")) == 1
        chat.press(ADMIN, request, "Approve")
    await crew.task(1, "completed")
    assert len(lines(tmp_path / "ran")) == 2


async def test_a_teammate_calls_only_listed_runbooks_and_its_next_attempt_knows_what_ran(crew, chat, model, tmp_path):
    ran = tmp_path / "ran"
    runbooks = {"ship": {"command": recorder(ran, "{text}"), "params": TEXT}, "wipe": {"command": recorder(ran)}}
    calls = [Call("runbook_wipe"), Call("runbook_ship", text="--force"), Call("runbook_ship", text="v1; id")]
    model.on(
        "ship it",
        lambda request: "Already shipped." if "do not repeat" in request.text else calls,
        Call("give_back", reason="lost"),
    )
    await crew.start(runbooks=runbooks, team={"tools": ["runbook_ship"]})
    chat.command(ANN, "/task ship it")
    await until(lambda: crew.db.all("SELECT 1 FROM attempts"))
    crew.advance(3)
    await chat.wait_for("Already shipped.")
    unlisted, dashed, shipped = (result["content"] for result in model.requests[1].results)
    assert "no tool named" in unlisted and "dash" in dashed and shipped == "recorded"
    assert lines(ran) == ['["v1; id"]']
