"""`crewline doctor` finds each fault, gives its fix, and changes nothing."""

import re
import subprocess
import sys

import pytest

from bot.setup import doctor, host, programs
from router.store.opening import FORMAT
from tests.standins.model import Error
from tests.support.crew import ANN, ROOT, as_toml, merged
from tests.support.marks import on_both_stores

on_all_four = pytest.mark.parametrize("platform", ["slack", "telegram", "discord", "whatsapp"])


@pytest.fixture
def examine(crew, capsys, monkeypatch):
    """Gives the lines of one state, each with its fix."""
    for variable in doctor.loading.VARIABLES:
        monkeypatch.delenv(variable, raising=False)

    async def examine(state="failed", **changes):
        crew.path.write_text(as_toml(merged(crew.tables, changes)))
        passed = await doctor.examine(crew.path)
        output = capsys.readouterr().out
        assert passed == ("\nfailed" not in f"\n{output}")
        return re.findall(rf"(?m)^{state} +(.*(?:\n +Fix: .*)?)", output)

    return examine


@on_all_four
async def test_a_sound_set_up_passes_without_a_trace(examine, crew, chat, model, bubblewrap):
    assert await examine() == []
    assert [path.name for path in crew.folder.iterdir()] == ["crewline.toml"]
    assert (chat.shown, model.calls) == ([], 1)


@on_all_four
async def test_a_rejected_token_and_a_platform_that_is_down_fail_with_a_fix(examine, chat, bubblewrap):
    key = "bot_token" if chat.name == "slack" else "token"
    right = chat.settings()[key]
    (line,) = await examine(**{chat.name: {key: f"{right}0"}})
    assert chat.name in line.lower() and "token" in line and "Fix: " in line and right not in line
    await chat.__aexit__()
    assert "api_url" in (await examine(**{chat.name: {key: right}}))[0]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"model": {"api_key": "sk-ant-mistyped"}}, "key was rejected"),
        ({"team": {"workspace": "crewline.toml/work"}}, "[team] workspace"),
        ({"sandbox": {"min_free_disk_mb": 1 << 40}}, "Free some space"),
        ({"store": {"url": "sqlite:///crewline.toml"}}, "not a database"),
        ({"runbooks": {"a": {"command": ["no-such-program"]}}}, "Runbook a: no-such-program cannot be run"),
        ({"runbooks": {"a": {"command": ["true"], "cwd": "absent"}}}, "absent is not a folder"),
        (
            {"runbooks": {"a": {"secrets": ["UNSET"], "steps": [{"name": "b", "command": ["true"]}]}}},
            "UNSET is not set",
        ),
        ({"mcp": {"a": {"command": "no-such-program"}}}, "MCP server a"),
    ],
)
async def test_each_fault_is_named_with_its_fix(examine, changes, said, bubblewrap):
    (line,) = await examine(**changes)
    assert said in line and "Fix: " in line


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (b"#!/bin/sh\r\ntrue\r\n", "has Windows line ends"),
        (b"#!/usr/bin/env sh\r\ntrue\r\n", "has Windows line ends"),
        (b"\xef\xbb\xbf#!/bin/sh\ntrue\n", "starts with a byte order mark"),
        (b"true\n", "does not name its interpreter"),
        (b"#!/no/such/shell -e\ntrue\n", "needs /no/such/shell"),
        (b"#!/usr/bin/env no-such-shell\ntrue\n", "needs no-such-shell"),
        (b"#! /bin/sh -e\ntrue\n", ""),
        (b"#!/usr/bin/env sh\ntrue\n", ""),
    ],
)
def test_a_script_passes_only_if_it_can_be_started(tmp_path, script, said):
    (path := tmp_path / "deploy").write_bytes(script)
    path.chmod(0o755)
    (finding,) = programs.check(doctor.loading.parse({"runbooks": {"a": {"command": [str(path)]}}}, None, {}))
    try:
        runs = subprocess.run([path], capture_output=True).returncode == 0
    except OSError:
        runs = False
    assert said in finding.detail and finding.state == ("ok" if runs else "failed")


async def test_an_unknown_price_and_a_readable_config_are_warnings(examine, crew):
    crew.path.touch()
    crew.path.chmod(0o644)
    warnings = "\n".join(await examine("warning", model={"name": "claude-unheard-of"}))
    assert '[prices."claude-unheard-of"]' in warnings and "chmod 600" in warnings
    crew.path.chmod(0o600)
    warnings = "\n".join(await examine("warning", prices={"claude-unheard-of": {"input": 1, "output": 2}}))
    assert "prices" not in warnings and "chmod" not in warnings


async def test_every_route_is_tried_and_a_failure_has_the_services_own_words(examine, model, bubblewrap):
    errors = {
        "sonet": Error(404, "model: sonet", "not_found_error"),
        "spanning": Error(400, "The request must include the anthropic-workspace-id header", "invalid_request_error"),
    }
    model.everything = lambda request: errors.get(request.body["model"], "OK")
    models = {"local": model.settings() | {"name": "qwen", "fallback": "spanning"}}
    missing, spanning = await examine(teammates={"ada": {"model": "sonet"}}, models=models)
    assert "sonet was not found (model: sonet)" in missing
    assert "must include the anthropic-workspace-id" in spanning and "Fix: Set [models.local] workspace_id" in spanning
    assert any(
        "qwen in [models.local]: It answered" in line and "context_tokens" in line for line in await examine("warning")
    )


@pytest.mark.parametrize("platform", ["whatsapp"])
async def test_a_webhook_is_ok_only_once_one_has_arrived(examine, crew, chat):
    assert any("WhatsApp webhook" in line for line in await examine("warning"))
    await crew.start()
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    assert any("WhatsApp webhook" in line for line in await examine("ok"))


async def test_connections_are_tried(examine, model, bubblewrap):
    (line,) = await examine(connections={"api": {"url": model.url, "probe": "/v1/models/any"}})
    assert "Connection api" in line and "401" in line


@on_both_stores
async def test_the_databases_format_is_checked(db, store_url):
    assert (await host.database(store_url)).state == "ok"
    async with db.transaction() as tx:
        await tx.run("INSERT INTO crewline_format (version) VALUES (:version)", version=FORMAT + 1)
    finding = await host.database(store_url)
    assert finding.state == "failed" and "Upgrade crewline" in finding.detail


async def test_the_exit_code_says_whether_anything_failed(real, bubblewrap):
    await real.configure()
    assert (await real.cli("doctor"))[0] == 0
    code, output, _ = await real.cli("doctor", environment={"PATH": str(real.folder)})
    assert code == 1 and "failed  Sandbox" in output
    real.path.write_text("[team]\nmax_activ = 1")
    code, output, _ = await real.cli("doctor")
    assert code == 1 and "Did you mean max_active?" in output


def test_help_loads_no_heavy_library():
    code = "import sys, bot.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert {"aiohttp", "anthropic", "mcp", "PIL", "slack_bolt", "telegram", "discord"} & set(loaded.split()) == set()
