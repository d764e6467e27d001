"""A page has enough to decide on, and offers only what this person can do."""

import csv
import io
import re

from agents.board import NewRequest, asking, posting
from agents.board.posting import Poster, TaskDraft
from agents.board.requests import Terms
from agents.egress.traffic import RequestKind, TrafficCounter
from agents.model.ledger import Ledger
from bot.web import asks, audit
from router.access.audit import record
from router.messages import File
from router.messages.origin import operator_at
from tests.bot.web.visitors import words
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_both_stores

PATCH = b"diff --git a/q.sql b/q.sql\n--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n--- old\n+<b>new</b>\n same\n"
DEPLOY = {"command": ["echo", "deployed"], "approval": True}


def offers(page):
    return set(re.findall(r'action="/do/(\w+)"', page)) - {"task"}


def count(page):
    return int((re.search(r'title="Waiting for you">(\d+)', page) or "00")[1])


async def test_approve_is_offered_and_counted_only_for_those_whose_approval_would_count(dashboard, crew, chat):
    policy = {"runbooks": ["deploy"], "approvers": ["member"], "people": 2, "not_requester": True}
    await dashboard.start(runbooks={"deploy": {"command": ["true"]}}, approvals={"pairs": policy})
    chat.command(ANN, "/run deploy")
    await crew.task(1, "waiting")
    ann, ben, admin = [await dashboard.person(person) for person in (ANN, BEN, ADMIN)]
    await ben.do("approve", target="1")
    for visitor, why in ((ann, "Someone other than"), (ben, "approved it already"), (admin, "")):
        for path in ("/inbox", "/tasks/1"):
            page = await visitor.page(path)
            assert ("approve" in offers(page), "deny" in offers(page), count(page)) == (not why, True, not why)
            assert re.search(f"Asked by Person 1 .* 1 of 2 approvals so far: Person 2.* {why}", words(page))


@on_both_stores
async def test_a_patch_is_shown_as_text_and_says_when_it_is_cut(dashboard, crew, monkeypatch):
    await dashboard.start(node={"worker": False})
    access, origin = crew.config.access(), operator_at("cli")
    async with crew.db.transaction() as tx:
        task = await posting.post(tx, access, Poster(origin, [origin.person]), TaskDraft("fix"))
        await asking.wait(
            tx, access, task, NewRequest("push", "approval", "Push", file=File("a.patch", "text/x-diff", PATCH))
        )
    operator = await dashboard.operator()
    page = await operator.page("/inbox")
    lines = re.findall(r'<span class="(\w+)">(.*)\n</span>', page)
    assert [kind for kind, _ in lines] == ["file", "about", "about", "hunk", "removed", "added", "same"]
    assert lines[5][1] == "+&lt;b&gt;new&lt;/b&gt;" and "only the start" not in page
    monkeypatch.setattr(asks, "PATCH_LINES", 5)
    page = await operator.page("/tasks/1")
    assert "only the start" in page
    assert await operator.page(re.search(r'href="([^"]*)" download>Download', page)[1]) == PATCH.decode()


@on_both_stores
async def test_a_task_shows_the_approval_of_the_runbook_that_it_called_and_each_links_to_the_other(
    dashboard, crew, chat, model
):
    model.on("ship it", Call("runbook_deploy"), "Shipped.")
    await dashboard.start(runbooks={"deploy": DEPLOY}, teammates={"ada": {"tools": ["default", "runbook_deploy"]}})
    chat.command(ADMIN, "/task ship it")
    await crew.task(2, "waiting")
    await crew.quiet()
    operator = await dashboard.operator()
    page = await operator.page("/tasks/1")
    assert re.search("Approval needed #2 .* echo deployed .* Waits for #2", words(page)) and "approve" in offers(page)
    assert re.search(rf'href="https://[^"]*/{chat.room(0)}/p\d+[^"]*"[^>]*>Open in chat', page)
    assert "Called by #1" in await operator.reads("/tasks/2")


async def test_a_named_approver_from_elsewhere_sees_the_request_and_no_more(dashboard, crew, chat, model):
    model.on("write it", Call("write_file", path="a.txt", content="b"), Call("attach_file", path="a.txt"), "Private.")
    await dashboard.start(approvals={"writes": {"tools": ["write_file"], "approvers": [f"slack:{chat.user(BEN)}"]}})
    chat.command(ADMIN, "/task write it", room=1)
    await crew.task(1, "waiting")
    ann, ben = await dashboard.person(ANN), await dashboard.person(BEN)
    page = await ben.page("/tasks/1")
    assert offers(page) == {"approve", "deny"} and "Timeline" not in page
    assert (await ann.get("/tasks/1")).status == 404
    await ben.do("approve", target="1")
    await crew.task(1, "completed")
    page = await ben.page("/tasks/1")
    assert "Nothing waits for you" in page and "Private" not in page
    file = re.search(r"/tasks/1/files/\d+", await (await dashboard.operator()).page("/tasks/1"))[0]
    assert [(await ben.get(path)).status for path in (file, f"{file}/picture")] == [404, 404]


async def test_the_timeline_has_names_whole_answers_and_plain_outcomes(dashboard, crew, chat, model):
    model.on("go", Call("ask_person", question="How?"), Call("write_file", path="a.txt", content="b"), "Left it.")
    await dashboard.start(approvals={"writes": {"tools": ["write_file"]}})
    chat.command(ANN, "/task go")
    await crew.task(1, "waiting")
    ben, admin, answer = await dashboard.person(BEN), await dashboard.person(ADMIN), "Slowly. " * 80 + "\nThen stop."
    await ben.do("answer", target="1", text=answer)
    await crew.quiet()
    await admin.do("deny", target="1.2", text="not *today*")
    await crew.task(1, "completed")
    page = await admin.page("/tasks/1")
    order = (
        r"Asked a question answered .* Person 2 answered it .* approval denied .* Person 0 denied it .* not \*today\*"
    )
    assert re.search(f"{order}.* Completed by mate-1", words(page)) and f'"verbatim">{answer}<' in page
    assert not re.search(r"granted|slack:U", words(re.sub("(?s)<pre>.*?</pre>", "", page)))
    log = await admin.reads("/audit?action=denied")
    assert re.search(r"Person 0 denied #1 .*write_file.*a\.txt.*Reason: not \*today\*", log) and "`" not in log
    assert "Person 0 denied #1" in (await crew.operator("/audit")).text.replace("\\", "")


async def test_retry_is_not_offered_for_a_step_that_another_holds_up(dashboard, crew):
    steps = [{"name": "build", "command": ["false"]}, {"name": "ship", "command": ["true"]}]
    await dashboard.start(runbooks={"release": {"steps": steps}})
    await crew.operator("/run release")
    await crew.task(1, "failed")
    operator = await dashboard.operator()
    assert [offers(await operator.page(f"/tasks/{number}")) for number in (1, 2, 3)] == [{"retry"}, {"retry"}, set()]


@on_both_stores
async def test_the_audit_log_filters_and_exports_all_that_matches_as_text(dashboard, crew, monkeypatch):
    monkeypatch.setattr(audit, "BATCH", 2)
    await dashboard.start(team={"timezone": "Asia/Kolkata"})
    details = ["=1+1", 'Überprüfung, "100%"\nof it', "plain", "@later"]
    days = []
    for number, detail in enumerate(details):
        async with crew.db.transaction() as tx:
            await record(tx, "ann" if number % 2 else "ben", "ran" if number else "asked", "ops", detail, number + 1)
            days.append(Ledger(crew.config).day(await tx.value("SELECT max(at) FROM audit")))
        crew.advance(days=1)
    operator = await dashboard.operator()

    async def exported(query):
        return list(csv.DictReader(io.StringIO(await operator.page(f"/audit.csv?{query}"))))

    for query, found in {
        "person=ann": [4, 2],
        "action=asked": [1],
        "task=3": [3],
        f"from={days[1]}&to={days[2]}": [3, 2],
        "q=%25 überprüfung": [2],
        "person=ben&action=ran": [3],
    }.items():
        assert [int(n) for n in re.findall(r'id="audit-(\d+)"', await operator.page(f"/audit?{query}"))] == found
        assert [int(row["id"]) for row in await exported(query)] == found
    assert [row["detail"] for row in await exported("")] == ["with the token", "'@later", "plain", details[1], "'=1+1"]


async def test_the_audit_log_and_the_outbox_name_people_and_chats(dashboard, crew, chat):
    await dashboard.start()
    chat.mention(ANN, "hello TOK1")
    await chat.wait_for("DONE1")
    chat.command(ANN, "/task work TOK2")
    await chat.wait_for("DONE2")
    operator, ann = await dashboard.operator(), f"slack:{chat.user(ANN)}"
    await crew.operator(f"/lift 5 {ann}")
    assert f"$5.00 Person 1 ({ann})" in await operator.reads("/audit?action=lifted")
    for path in ("/audit?action=asked", "/outbox"):
        page = await operator.reads(path)
        assert "room-0" in page and chat.room(0) not in page


async def test_a_task_shows_its_hosts_and_skills_and_can_stop_following(dashboard, crew):
    await dashboard.start()
    await crew.operator("/task work")
    await crew.task(1, "completed")
    crew.advance(seconds=1)
    counter = TrafficCounter(crew.db, crew.config.sandbox, 1)
    counter.receive(counter.count(RequestKind("docs.example.com")), 1200)
    counter.count(RequestKind("<b>.example.com", problem="It is not allowed."))
    await counter.save()
    async with crew.db.transaction() as tx:
        await tx.insert("skill_uses", task_id=1, name="release", source="the team", at=tx.now())
        pull = {"repo": "api", "number": 7, "url": "https://example.com/7", "title": "Fix", "branch": "b", "seen": "[]"}
        await tx.insert(
            "pull_requests", **pull, task_id=1, top_id=1, state="open", active_at=tx.now(), poll_at=tx.now() + 3600
        )
    operator = await dashboard.operator()
    page = await operator.reads("/tasks/1")
    assert "Reached docs.example.com 1 request, 1,200 bytes" in page and "Loaded the skill release" in page
    assert re.search(r"Could not reach <b>\.example\.com .* It is not allowed", page) and "Stop following" in page
    assert (await operator.do("cancel", target="1")).status == 200
    page = await operator.reads("/tasks/1")
    assert "Stop following" not in page and "operator stopped it from following" in page and "ancelled" not in page


async def test_a_task_at_a_shared_cap_shows_the_request_that_another_has_made(dashboard, crew):
    await dashboard.start(node={"worker": False})
    access, origin = crew.config.access(), operator_at("cli")
    async with crew.db.transaction() as tx:
        for text in ("first", "second"):
            task = await posting.post(tx, access, Poster(origin, [origin.person]), TaskDraft(text))
            await asking.wait(tx, access, task, NewRequest("budget:1", "budget", "Spent.", Terms(more=5, root=1)))
    page = await (await dashboard.operator()).page("/tasks/2")
    assert "Spending cap reached #1 first" in words(page) and 'id="do-approve-1"' in page
    assert 'id="request-2"' not in page
