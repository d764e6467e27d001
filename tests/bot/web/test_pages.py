"""What each page shows."""

import html
import re
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from agents.egress import allowed
from agents.knowledge import index, skills
from agents.reports import columns, timeline
from bot.web import graph
from bot.web.rendering import markdown
from router.messages import OPERATOR
from tests.agents.repos.test_repos import commit_to
from tests.bot.web.visitors import words
from tests.standins.model import Call
from tests.support.crew import ANN, BEN
from tests.support.marks import on_both_stores


def numbers(page):
    return [int(number) for number in re.findall(r'id="task-(\d+)"', page)]


@on_both_stores
async def test_every_empty_page_says_what_to_do_and_bad_queries_say_what_is_wrong(dashboard):
    await dashboard.start()
    operator = await dashboard.operator()
    for path in ("/", "/tasks", "/inbox", "/team", "/schedules", "/charts", "/outbox", "/skills", "/hosts"):
        assert 'class="empty"' in await operator.page(path), path
    for path in ("/tasks?page=0", "/audit?page=²", "/tasks?state=odd", "/charts?days=999", "/audit?from=soon"):
        response = await operator.get(path)
        assert (response.status, " takes " in response.body) == (400, True), path
    assert (await operator.get("/tasks/" + "9" * 30)).status == 404
    assert "No task matches" in await operator.page("/?q=%00%ff'&space=%00")


async def test_a_task_that_moves_on_while_the_board_is_read_is_shown_once(dashboard, crew, monkeypatch):
    await dashboard.start()
    await crew.operator("/pause")
    await crew.operator("/task water the plants")
    operator, read = await dashboard.operator(), columns._unfinished

    async def read_and_move(*arguments):
        found = await read(*arguments)
        async with crew.db.transaction() as tx:
            await tx.run("UPDATE tasks SET state = 'waiting'")
        return found

    monkeypatch.setattr(columns, "_unfinished", read_and_move)
    assert numbers(await operator.page("/")) == [1]


@on_both_stores
async def test_the_board_and_the_list_filter_alike(dashboard, crew, chat):
    await dashboard.start(teammates={"dba": {"tags": ["db"]}, "writer": {}})
    chat.command(ANN, "/task tag:db Vacuum 100% of it")
    await crew.task(1, "completed")
    await crew.operator("/task to:writer Write 100 words")
    await crew.task(2, "completed")
    operator = await dashboard.operator()
    for query, found in {
        "": [2, 1],
        "q=vacu": [1],
        "q=WRITE": [2],
        "tag=db": [1],
        "teammate=writer": [2],
        "platform=slack": [1],
        f"space=slack:{chat.room(0)}": [1],
        "platform=slack&teammate=writer": [],
    }.items():
        assert numbers(await operator.page(f"/?{query}")) == numbers(await operator.page(f"/tasks?{query}")) == found


@on_both_stores
async def test_a_search_that_leaves_history_out_leads_to_all_of_it(dashboard, crew, monkeypatch):
    monkeypatch.setattr(columns, "RECENT_ENDS", 1)
    monkeypatch.setattr(columns, "SEARCHED_FIRST", 1)
    await dashboard.start()
    for number, text in enumerate(("old", "new"), 1):
        await crew.operator(f"/task {text}")
        await crew.task(number, "completed")
    operator = await dashboard.operator()
    assert numbers(await operator.page("/tasks?q=old")) == [1]
    assert numbers(await operator.page("/tasks?platform=cli")) == [2]
    assert numbers(await operator.page("/tasks?platform=cli&state=failed")) == []
    assert numbers(await (await dashboard.person(ANN)).page("/tasks?platform=cli")) == []
    for path in ("/?q=old", "/tasks?platform=cli"):
        page = await operator.page(path)
        assert 1 not in numbers(page)
        further = re.search(r'href="([^"]*)">Search all history', page)[1]
        assert 1 in numbers(await operator.page(html.unescape(further)))


@on_both_stores
async def test_search_finds_words_in_any_order_case_or_place(dashboard, crew):
    await dashboard.start()
    texts = (
        "Renew the wildcard certificate for staging",
        "Überprüfung der Rechnungen",
        "Look. " * 20 + "Use kerberos.",
    )
    for number, text in enumerate(texts, 1):
        await crew.operator(f"/task {text}")
        await crew.task(number, "completed")
    await index.catch_up(crew.db)
    operator = await dashboard.operator()
    for number, query in enumerate(("staging certificate", "überprüfung", "kerberos"), 1):
        assert (
            numbers(await operator.page(f"/?q={query}"))
            == numbers(await operator.page(f"/tasks?q={query}"))
            == [number]
        )


@on_both_stores
async def test_an_urgent_task_has_a_card_however_many_older_ones_wait(dashboard, crew, monkeypatch):
    monkeypatch.setattr(columns, "MAX_COUNTED", 3)
    await dashboard.start(node={"worker": False})
    for priority in ("low", "normal", "normal", "normal", "high", "urgent"):
        await crew.operator(f"/task p:{priority} work")
    assert numbers(await (await dashboard.operator()).page("/")) == [6, 5, 2]


@on_both_stores
async def test_a_timeline_has_every_step_across_its_pages_and_files_are_downloads(dashboard, crew, model, monkeypatch):
    model.on(
        "make a page",
        Call("read_file", path="missing.txt"),
        Call("write_file", path="été.html", content="<script>1</script>"),
        Call("attach_file", path="été.html"),
        "Here it is.",
    )
    await dashboard.start(approvals={"writes": {"tools": ["write_file"]}})
    await crew.operator("/task make a page")
    await crew.task(1, "waiting")
    await crew.operator("/approve 1")
    await crew.task(1, "completed")
    operator = await dashboard.operator()
    page = await operator.page("/tasks/1")
    order = (
        "posted it",
        "Started",
        "read_file",
        "Error",
        "write_file",
        "Asked for approval",
        "approved it",
        "Completed",
    )
    assert re.search(".*".join(order) + r".*Cost \$0\.\d*[1-9]", words(page))
    file = await operator.get(re.search(r"/tasks/1/files/\d+", page)[0])
    assert (file.body, file.content_type) == ("<script>1</script>", "application/octet-stream")
    assert (file.content_disposition.type, file.content_disposition.filename) == ("attachment", "été.html")
    monkeypatch.setattr(timeline, "STEPS_A_PAGE", 3)
    paged = " ".join([words(await operator.page(f"/tasks/1?page={n}")) for n in (1, 2, 3)])
    assert [paged.count(part) for part in ("posted it", "approved it", "attach_file été", "Completed")] == [1] * 4


async def test_a_plan_is_drawn_on_its_own_page_and_on_its_tasks(dashboard, crew, chat, model):
    tasks = [{"key": "a", "text": "first"}, {"key": "b", "text": "second"}, {"key": "c", "text": "x", "after": [*"ab"]}]
    model.on("plan it", Call("post_plan", title="The plan", tasks=tasks), "Posted.", agent="lead")
    await dashboard.start()
    chat.mention(ANN, "plan it")
    await crew.task(1, "completed")
    operator = await dashboard.operator()
    for path in ("/tasks/1", "/tasks/4"):
        page = await operator.page(path)
        assert (page.count('class="node completed"'), page.count('class="edge met"')) == (3, 2)
    assert re.search("slack .* plan it lead read", words(await operator.page("/inbox")))


@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda edge: edge[0] > edge[1])))
def test_in_any_plan_tasks_stand_apart_inside_the_picture_and_right_of_what_they_need(edges):
    drawn = graph.lay_out([SimpleNamespace(id=n, state="pending") for n in range(12)], list(edges))
    places = [(x, y) for _, x, y in drawn.nodes]
    assert all(places[task][0] > places[needed][0] + graph.WIDTH for task, needed in edges)
    for n, (x, y) in enumerate(places):
        assert 0 <= x <= drawn.width - graph.WIDTH and 0 <= y <= drawn.height - graph.HEIGHT
        assert all(x != other_x or abs(y - other_y) > graph.HEIGHT for other_x, other_y in places[:n])


PIECES = (
    "<b onclick=x>",
    "<script>",
    "[a](http://b)",
    "![a](b)",
    "<http://a>",
    "`",
    "```",
    "\n",
    "|a|\n|-:|\n",
    "&lt;",
)


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_markdown_never_yields_a_link_an_image_or_anyones_own_html(text):
    tags = {re.sub(r' class="language-[^"]*"', "", tag) for tag in re.findall(r"</?([^>]*)>", markdown(text))}
    assert tags <= {"p", "br /", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}


async def test_schedules_show_their_next_and_last_runs(dashboard, crew):
    await dashboard.start()
    await crew.ask("/schedule every monday 9am water the plants")
    operator = await dashboard.operator()
    assert re.search(r"water the plants .* Mon .* 09:00 UTC Not run yet", words(await operator.page("/schedules")))
    await operator.do("schedules", target="run 1")
    await crew.task(1, "completed")
    assert "completed #1" in words(await operator.page("/schedules"))


async def test_schedules_show_a_runbooks_parameters_and_ask_before_using_up_a_one_off(dashboard, crew):
    await dashboard.start(runbooks={"deploy": {"command": ["echo", "{env}"], "params": {"env": {}}}})
    await crew.operator("/schedule every monday 9am /run deploy env=staging")
    await crew.operator('/schedule at:"in 3 hours" /run deploy env=production')
    page = await (await dashboard.operator()).page("/schedules")
    assert re.search("deploy env=production .* deploy env=staging", words(page))
    assert re.findall(r'id="do-schedules-run-(\d)"[^>]* data-confirm', page) == ["2"]


async def test_skills_show_their_versions_within_their_space_and_an_admin_restores_one(dashboard, crew, chat):
    await dashboard.start()
    here, elsewhere = (f"slack:{chat.room(n)}" for n in (0, 1))
    async with crew.db.transaction() as tx:
        for space, body in ((here, "Tag first."), (here, "<b>Test</b> first."), (elsewhere, "Hidden steps.")):
            people = {"author": f"slack:{chat.user(ANN)}", "approver": OPERATOR}
            await skills.save(tx, space, "release", description="How we release", body=body, **people)
    ann, operator = await dashboard.person(ANN), await dashboard.operator()
    (path,) = re.findall(r'href="(/skills/[^"]*)"', await ann.page("/skills"))
    seen = await ann.reads(path)
    assert re.search("Version 2 in use From Person 1, approved by operator.*<b>Test</b>.*Version 1.*Tag first", seen)
    assert "Restore" not in seen and "Restore" in await operator.reads(path)
    assert (await ann.get(f"/skills/release?space={elsewhere}")).status == 404
    restore = re.search(r'value="(restore [^"]*)"', await operator.page(path))[1]
    assert [(await visitor.do("skills", target=restore)).status for visitor in (ann, operator)] == [422, 200]
    assert "Version 1 in use" in await ann.reads(path)


async def test_an_admin_deletes_the_skill_of_a_private_thread(dashboard, crew):
    await dashboard.start()
    async with crew.db.transaction() as tx:
        people = {"author": OPERATOR, "approver": OPERATOR}
        await skills.save(tx, "discord:1, private thread 2", "release", description="How", body="Tag it.", **people)
    operator = await dashboard.operator()
    (path,) = re.findall(r'href="(/skills/[^"]*)"', await operator.page("/skills"))
    delete = re.search(r'value="(delete [^"]*)"', await operator.page(path))[1]
    assert (await operator.do("skills", target=delete)).status == 200
    assert await crew.db.column("SELECT in_use FROM skills") == [0]


async def test_a_repositorys_skills_show_where_it_may_be_used(dashboard, crew, chat, make_origin, bubblewrap):
    commit_to(origin := make_origin(a="a"), {".agents/skills/lint/SKILL.md": "---\ndescription: Tidy\n---\nRun ruff."})
    await dashboard.start(repos={"api": {"url": str(origin), "spaces": [f"slack:{chat.room(0)}"]}})
    chat.command(ANN, "/task repo:api TOK1")
    await crew.task(1, "completed")
    here, elsewhere = await dashboard.person(ANN), await dashboard.person(BEN, room=1)
    (path,) = re.findall(r'href="(/skills/[^"]*)"', await here.page("/skills"))
    assert "lint Tidy tasks in api" in await here.reads("/skills") and "Run ruff." in await here.reads(path)
    assert "lint" not in await elsewhere.reads("/skills") and (await elsewhere.get(path)).status == 404


async def test_allowed_hosts_show_within_their_space_and_an_admin_withdraws_one(dashboard, crew, chat):
    await dashboard.start(sandbox={"allow_hosts": ["docs.example.com"]})
    async with crew.db.transaction() as tx:
        for room, host in enumerate(("here.example.com", "elsewhere.example.com")):
            await allowed.allow(tx, OPERATOR, host, f"slack:{chat.room(room)}")
    ann, operator = await dashboard.person(ANN), await dashboard.operator()
    seen = await ann.reads("/hosts")
    assert re.findall(r"\w+(?=.example.com)", seen) == ["here", "docs"] and "Withdraw" not in seen
    withdraw = re.findall(r'value="(withdraw [^"]*)"', await operator.page("/hosts"))[-1]
    assert [(await visitor.do("hosts", target=withdraw)).status for visitor in (ann, operator)] == [422, 200]
    assert re.findall(r"\w+(?=.example.com)", await operator.reads("/hosts")) == ["elsewhere", "docs"]
