"""The five jobs, each on its config in examples/."""

import asyncio
import csv
import io
import re

import pytest
from PIL import Image

from bot.config import loading
from tests.agents.repos.test_repos import TOKEN, GitHost, git
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN, ROOT
from tests.support.jobs import asked, example, in_thread_of, lines, script, sent_file
from tests.support.marks import on_both_stores, on_every_platform

DEPLOY_TOKEN = "deploy-token-0123456789"


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.toml")), ids=lambda path: path.stem)
def test_every_example_loads_as_it_is(path):
    variables = {name: f"value-of-{name}" for name in re.findall(r'"env:(\w+)"', path.read_text())}
    config = loading.load(path, variables | {"SLACK_BOT_TOKEN": "xoxb-1-example", "SLACK_APP_TOKEN": "xapp-1-example"})
    assert list(config.platforms) == ["slack"]


async def test_a_flaky_test_is_fixed_checked_and_pushed_after_approval(
    crew, chat, model, tmp_path, make_origin, variables, bubblewrap
):
    makefile = "deps:\n\ttouch deps.lock\ntest:\n\trun-tests\n"
    origin = make_origin(Makefile=makefile, basket="order = random\n")
    script(tmp_path / "tools/bin/run-tests", "date > report.xml; test -f deps.lock && grep sorted basket || exit 3")
    planted = (
        f"printf '#!/bin/sh\\ntouch {tmp_path}/escaped' > .git/h; chmod +x .git/h; git config core.fsmonitor .git/h"
    )
    model.on(
        "is flaky",
        Call("bash", command=f"{planted}; mkdir -p .git/hooks; cp .git/h .git/hooks/pre-push; env; cat .git/config"),
        Call("push_branch"),
        Call("edit_file", path="basket", old_text="random", new_text="shuffled"),
        Call("push_branch"),
        Call("edit_file", path="basket", old_text="shuffled", new_text="sorted"),
        Call("push_branch"),
        lambda request: f"The order was random. {request.result}",
    )
    model.on("add a comment", Call("bash", command="echo '# stable' >> basket"), Call("push_branch"), "Commented.")
    variables(API_GIT_TOKEN=TOKEN)
    async with GitHost(tmp_path) as host:
        swaps = {"https://git.example.com/acme/api.git": f"{host.url}/origin", "/opt/api-tools": tmp_path / "tools"}
        await crew.start(**example("flaky-test", chat, swaps))
        chat.command(ANN, "/task repo:api test_basket is flaky. Fix it and push.")
        request = await asked(chat, "Push commit")
        commit, branch = re.search(r"commit (\w{40}) to the branch (\S+)", request.text).groups()
        assert "make test passed" in request.text and "1 file changed" in request.text
        assert "The check `make test` failed" in model.requests[4].result
        assert b"+order = sorted" in await sent_file(chat, ".patch")
        chat.press(ANN, request, "Approve")
        await chat.wait_for("Someone other than")
        assert git(origin, "branch", "--list", "crewline/*") == ""
        chat.press(BEN, request, "Approve")
        answer = await chat.wait_for("The order was random.")
        assert all(fact in answer.text for fact in (branch, commit[:12], "make test passed"))
        assert git(origin, "rev-parse", branch) == commit
        assert git(origin, "diff", "--name-only", "main", branch) == "basket"

        chat.reply(ANN, "Please add a comment", answer, mention=True)
        chat.press(BEN, await asked(chat, "approve 1.2 or"), "Approve")
        await chat.wait_for("Commented.")
        assert git(origin, "rev-parse", f"{branch}~") == commit
        await crew.quiet()
        assert b" order = sorted\n+# stable" in await sent_file(chat, ".patch")
        in_the_thread = [shown for shown in chat.shown if shown.chat == answer.chat]
        assert sum(name.endswith(".patch") for shown in in_the_thread for name in shown.files) == 2
    assert not (tmp_path / "escaped").exists()
    assert not model.asked(TOKEN) and not model.asked("[redacted]")


@on_every_platform
async def test_an_alert_storm_is_triaged_once_on_a_full_board_and_remedied_after_approval(
    crew, chat, model, tmp_path, sender, variables, bubblewrap
):
    (tmp_path / "api.log").write_text("connection pool exhausted\n")
    restart = script(tmp_path / "restart", f'echo "$1 $DEPLOY_TOKEN" | tee -a {tmp_path}/restarts')
    model.on("a long job", lambda _: asyncio.Event().wait())
    model.on(
        "find the cause",
        Call("bash", command="touch notes"),
        Call("runbook_logs", service="api"),
        Call("runbook_restart", service="api"),
        lambda request: f"The pool was exhausted. Restarted: {request.result}",
    )
    variables(ALERTS_SECRET=sender.secret, DEPLOY_TOKEN=DEPLOY_TOKEN)
    swaps = {"8471": sender.port, "/var/log/acme": tmp_path, "/usr/local/bin/restart-service": restart}
    await crew.start(**example("alert-triage", chat, swaps), team={"max_active": 1})
    await sender.ready()
    chat.command(ANN, "/task a long job")
    await crew.task(1, "in_progress")

    answers = await asyncio.gather(*(sender.alerts(1, severity="critical") for _ in range(1000)))
    assert [answer for answer in answers if answer != (202, {"repeated": 1})] == [(202, {"posted": 1})]
    card, request = await chat.wait_for("#2 HighErrorRate1 api-1 5xx over 5%"), await asked(chat, "runbook restart")
    touched, log = model.asked("find the cause")[-1].results
    assert "Read-only" in touched["content"] and "pool exhausted" in log["content"]
    assert not (tmp_path / "restarts").exists()
    chat.press(ADMIN, request, "Approve")
    answer = await chat.wait_for("The pool was exhausted. Restarted: api [redacted]")
    assert lines(tmp_path / "restarts") == [f"api {DEPLOY_TOKEN}"]

    assert await sender.alerts(1, status="resolved") == (202, {"resolved": 1})
    resolved = await chat.wait_for("Resolved: HighErrorRate1")
    assert "999 times" in resolved.text
    assert in_thread_of(answer, card) and in_thread_of(resolved, card)
    assert await crew.db.value("SELECT count(*) FROM inbox WHERE sender = 'webhook:prometheus'") == 2
    assert (await crew.task(1)).state == "in_progress"


@on_both_stores
async def test_nightly_tests_cost_one_line_until_they_fail_and_then_a_teammate_posts_a_fix(crew, chat, model, tmp_path):
    (tmp_path / "Makefile").write_text("test:\n\t@echo 212 passed\n")
    model.on("nightly tests failed", Call("post_task", text="Mend test_tax TOK7"), "test_tax is newly broken.")
    await crew.start(**example("nightly-tests", chat, {"/srv/api": tmp_path}))
    crew.advance(days=1)
    await chat.wait_for("nightly: passed")
    await crew.quiet()
    assert (len(chat.shown), model.calls) == (1, 0)

    (tmp_path / "Makefile").write_text("test:\n\t@seq 100000; echo FAILED test_tax; exit 1\n")
    crew.advance(days=1)
    report = await chat.wait_for("test_tax is newly broken.")
    await chat.wait_for("DONE7")
    given = model.requests[0].inputs[0]
    assert "FAILED test_tax" in given and re.search(r"previous run.*\n.*\n212 passed", given)
    assert re.search(r"/workspace/inputs/\d+/tests.log", given)
    assert report.chat == chat.room(0) and chat.showing("nightly: failed")
    assert b"\n50000\n" in await sent_file(chat, "tests.log")
    assert report.thread == next(shown.id for shown in chat.shown if "Retry" in shown.buttons)


@pytest.fixture
async def release(crew, chat, model, tmp_path, make_origin, variables):
    """Takes a release as far as its approval."""
    origin = make_origin(Makefile="test:\n\t@echo passed\n")
    script(origin / "deploy", f'echo "deploy $* $DEPLOY_TOKEN" >> {tmp_path}/ran; test "$1" != 6.6.6 && echo is live')
    script(origin / "rollback", f'echo "rollback $*" >> {tmp_path}/ran')
    model.on("release notes", "The basket is new.")
    variables(DEPLOY_TOKEN=DEPLOY_TOKEN)
    await crew.start(**example("release", chat, {"/srv/api": origin}))

    async def begin(version):
        chat.command(ANN, f"/run release {version} target=Production")
        chat.press(BEN, await asked(chat, f"How should {version} go out?", "canary"), "canary")
        return await asked(chat, f"Deploy {version} to production (canary)")

    return begin


@on_every_platform
async def test_a_release_passes_outputs_on_and_deploys_once_approved(release, crew, chat, model, tmp_path):
    request = await release("1.4.0")
    assert "The basket is new." in request.text
    assert re.search(r"<untrusted[^>]*>\n\w+ Add the basket\n</untrusted>", model.requests[0].inputs[0])
    assert model.requests[0].inputs[0].count("Add the basket") == 1
    chat.command(BEN, "/run release 1.5.0")
    await chat.wait_for("release runs one at a time, and #1 is not finished")
    assert lines(tmp_path / "ran") == []
    chat.press(ADMIN, request, "Approve")
    card = await chat.wait_for("#1 release version=1.4.0")
    assert in_thread_of(await chat.wait_for("is live"), card)
    await until(lambda: "7 of 7" in card.text)
    assert lines(tmp_path / "ran") == [f"deploy 1.4.0 production canary {DEPLOY_TOKEN}"]
    assert model.calls == 1


async def test_a_failed_deploy_is_rolled_back_and_a_retry_needs_a_new_approval(release, crew, chat, tmp_path):
    chat.press(ADMIN, await release("6.6.6"), "Approve")
    await crew.task(1, "failed")
    assert [line.split()[0] for line in lines(tmp_path / "ran")] == ["deploy", "rollback"]
    chat.command(ANN, "/retry 1")
    again = await asked(chat, "Run this once more")
    assert len(lines(tmp_path / "ran")) == 2
    chat.press(ADMIN, again, "Approve")
    await until(lambda: len(lines(tmp_path / "ran")) > 2)


async def test_a_denied_release_neither_deploys_nor_rolls_back(release, crew, chat, tmp_path):
    chat.press(ADMIN, await release("1.4.0"), "Deny")
    await crew.task(1, "failed")
    await chat.wait_for("Not started because of that")
    assert lines(tmp_path / "ran") == []


@on_every_platform
async def test_the_weekly_cost_report_has_a_csv_and_a_chart_and_calls_no_model(crew, chat, model):
    model.usage = {"input_tokens": 50_000, "output_tokens": 1000}
    await crew.start(**example("cost-report", chat))
    chat.command(ANN, "/task TOK1", room=1)
    chat.command(BEN, "/task TOK2", room=2)
    await chat.wait_for("DONE1"), await chat.wait_for("DONE2")
    crew.advance(await crew.db.value("SELECT next_at FROM schedules") - crew.db.now() + 1)
    report = await chat.wait_for("in 2 model calls")
    rows = list(csv.DictReader(io.StringIO((await sent_file(chat, "cost.csv")).decode())))
    assert {row["person"] for row in rows} == {f"{chat.name}:{chat.user(person)}" for person in (ANN, BEN)}
    assert f"${sum(float(row['usd']) for row in rows):.2f} since" in report.text
    assert Image.open(io.BytesIO(await sent_file(chat, "cost.png"))).format == "PNG"
    assert (report.chat, model.calls) == (chat.room(0), 2)
