"""What is always recorded, and what never is."""

import json
from urllib.parse import quote

import pytest

from router.access import audit
from router.text import redaction
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_both_stores
from tests.support.scenes import NOTES_NEED_APPROVAL, an_approval, echo, person_id, says, stored

SECRET = "hunter2-correct-horse"


@on_both_stores
async def test_the_log_has_who_asked_steered_approved_ran_and_cancelled_what(crew, chat):
    request = await an_approval(await crew.start(approvals=NOTES_NEED_APPROVAL))
    await crew.quiet()
    chat.reply(BEN, "mind the firewall", request)
    await stored(crew, "firewall")
    await crew.ask("/approve 1", ADMIN)
    await crew.task(1, "completed")
    await says(crew, BEN, '/task at:"in 2 days" later', "#2 later")
    await says(crew, ADMIN, "/cancel 2", "Cancelled #2")
    expected = [
        (ANN, "asked", "remember it"),
        (BEN, "steered", "firewall"),
        (ADMIN, "approved", "8443"),
        (ANN, "ran", "save_note"),
        (BEN, "asked", "later"),
        (ADMIN, "cancelled", "later"),
    ]
    for row, (person, action, detail) in zip(reversed(await audit.latest(crew.db, 20)), expected, strict=True):
        assert (row["person"], row["action"]) == (person_id(chat, person), action)
        assert detail in row["detail"]
    assert (await says(crew, ADMIN, "/audit", "approved #1")).chat == chat.dm_chat(ADMIN)


@on_both_stores
@pytest.mark.parametrize("sql", ["DELETE FROM audit", "UPDATE audit SET person = 'someone else'"])
async def test_the_database_refuses_to_change_the_log(db, sql):
    async with db.transaction() as tx:
        await audit.record(tx, "ann", "asked", "ops")
    with pytest.raises(Exception, match="append"):
        async with db.transaction() as tx:
            await tx.run(sql)
    assert await db.column("SELECT person FROM audit") == ["ann"]


def test_a_secret_is_masked_inside_json_and_urls_too(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", [])
    redaction.protect([secret := 'pa"ss/word\\1'])
    for written in (secret, json.dumps(secret)[1:-1], quote(secret, safe="")):
        assert redaction.redact(f"<{written}>") == "<[redacted]>"


async def test_a_secret_from_a_person_a_file_or_a_tool_is_in_nothing_stored_sent_or_logged(
    real, chat, model, bubblewrap
):
    halves = f"printf %s%s {SECRET[:5]} {SECRET[5:]}"
    model.on(
        "look around",
        Call("bash", command=f"{halves} | tee found.txt"),
        Call("attach_file", path="found.txt"),
        Call("runbook_leak"),
        Call("ask_person", question="More?"),
        echo,
    )
    await real.start(
        environment={"DEPLOY_KEY": SECRET},
        log={"level": "debug"},
        team={"tools": ["default", "runbook_leak"]},
        runbooks={"leak": {"command": ["printenv", "DEPLOY_KEY"], "secrets": ["DEPLOY_KEY"]}},
    )
    chat.dm(ANN, f"hello {SECRET}", files={f"{SECRET}.txt": SECRET.encode()})
    await chat.wait_for("OK")
    for command in ("notes add", "schedule every day 9am", "show", "tasks"):
        await real.ask(f"/{command} {SECRET}")
    assert (await real.cli("notes", "add", SECRET, environment={"DEPLOY_KEY": SECRET}))[0] == 0
    question = await says(real, ANN, f"/task look around {SECRET}", "More?")
    await real.quiet()
    chat.reply(ANN, SECRET, question)
    await chat.wait_for("Heard: [redacted]")
    await real.quiet()
    assert [shown.files for shown in chat.shown if shown.files] == [{"found.txt": b"[redacted]"}]
    places = {
        "chat": repr(chat.shown),
        "model": "".join(request.text for request in model.requests),
        "log": real.log,
        "database": repr([path.read_bytes() for path in real.folder.glob("crewline.db*")]),
    }
    assert [name for name, text in places.items() if SECRET in text] == []


async def test_a_secret_that_the_model_writes_reaches_no_chat_and_no_audit_row(crew, chat, model, bubblewrap):
    key = model.settings()["api_key"]
    model.on("blurt", Call("ask_person", question=key, choices=[key]), Call("bash", command=f"sleep 60 # {key}"))
    await crew.start()
    card = await says(crew, ANN, "/task blurt", "#1 blurt")
    await chat.wait_for("has a question")
    chat.command(ANN, "/answer 1 1")
    await until(lambda: "sleep 60" in card.text)
    assert key not in repr(chat.shown) + repr([row["detail"] for row in await audit.latest(crew.db, 20)])
