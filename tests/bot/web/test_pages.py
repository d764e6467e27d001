"""What each page shows."""

import html
import re
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from agents.board import Principal
from agents.model.ledger import Ledger
from agents.reports import columns, timeline
from agents.reports.trends import Trends
from bot.web import graph
from bot.web.rendering import markdown
from router.access import Role
from router.messages.origin import operator_at
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.marks import on_both_stores


def numbers(page):
    return [int(number) for number in re.findall(r'id="task-(\d+)"', page)]


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<main")[2])).split())


@on_both_stores
async def test_every_empty_page_says_what_to_do_and_bad_queries_say_what_is_wrong(dashboard):
    await dashboard.start()
    operator = await dashboard.operator()
    for path in ("/", "/tasks", "/inbox", "/team", "/schedules", "/charts", "/outbox", "/outbox?state=dead"):
        assert 'class="empty"' in await operator.page(path), path
    for path in ("/tasks?page=0", "/audit?page=²", "/tasks?state=odd", "/charts?days=999"):
        response = await operator.get(path)
        assert (response.status, " takes " in response.body) == (400, True), path
    assert (await operator.get("/tasks/" + "9" * 30)).status == 404
    assert "No task matches" in await operator.page("/?q=%00%ff'&space=%00")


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
        "q=100%25": [1],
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
    for path in ("/", "/tasks"):
        assert numbers(await operator.page(f"{path}?q=new")) == [2]
        page = await operator.page(f"{path}?q=old")
        assert numbers(page) == []
        further = re.search(r'href="([^"]*)">Search all history', page)[1]
        assert numbers(await operator.page(html.unescape(further))) == [1]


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
        "took it",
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


async def test_a_dead_letter_is_shown_and_sent_again(dashboard, crew, chat):
    await dashboard.start()
    chat.forbidden |= {chat.room(0), chat.dm_chat(ANN)}
    chat.mention(ANN, "hello TOK1")
    number = await until(lambda: crew.db.value("SELECT id FROM outbox WHERE state = 'dead'"))
    operator = await dashboard.operator()
    assert f'value="resend {number}"' in await operator.page("/outbox?state=dead")
    chat.forbidden.clear()
    await operator.do("outbox", target=f"resend {number}")
    await chat.wait_for("DONE1")
    assert f"resent dead letter {number}" in words(await operator.page("/audit"))


async def test_schedules_show_their_next_and_last_runs(dashboard, crew):
    await dashboard.start()
    await crew.ask("/schedule every monday 9am water the plants")
    operator = await dashboard.operator()
    assert re.search(r"water the plants .* Mon .* 09:00 UTC Not run yet", words(await operator.page("/schedules")))
    await operator.do("schedules", target="run 1")
    await crew.task(1, "completed")
    assert "completed #1" in words(await operator.page("/schedules"))


@on_both_stores
async def test_the_charts_count_each_task_and_dollar_once_as_days_pass(dashboard, crew, chat):
    await dashboard.start(team={"timezone": "Asia/Kolkata"})
    trends, everyone = Trends(crew.db.slow, Ledger(crew.config)), Principal(operator_at("web"), Role.admin)
    await crew.operator("/pause")
    await crew.operator("/task queued for a while")
    await crew.operator('/task at:"in 20 hours" meant to wait')
    crew.advance(3000)
    await crew.operator("/resume")
    for number in (1, 2):
        await crew.task(number, "completed")
        for seconds in (0, 120, 86400):
            crew.advance(seconds)
            if (number, seconds) == (1, 86400):
                break
            days = (await trends.seen_by(everyone, 7)).days.values()
            assert sum(day["completed"] for day in days) == number
            spent = await crew.db.value("SELECT sum(usd) FROM ledger")
            assert abs(sum(day["usd"] for day in days) - spent) < 1e-9 < spent
    assert re.search(
        "Tasks finished 2 Completed 100% Mean wait 5\\d min", words(await (await dashboard.operator()).page("/charts"))
    )
    assert "Nothing to chart" in await (await dashboard.person(ANN)).page("/charts")
