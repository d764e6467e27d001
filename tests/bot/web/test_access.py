"""Who gets in, and what they see once in."""

import re
import socket

import pytest

from bot.config import loading
from bot.web.server import application
from bot.web.site import WRONG_TOKENS_A_MINUTE, Site
from router.failures import Misconfigured
from tests.bot.web.visitors import LINK, TOKEN
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN, VIEWER
from tests.support.marks import on_both_stores, on_every_platform

OPEN = ("/login", "/healthz", "/readyz", "/static")
PAGES = ("/", "/tasks", "/inbox", "/team", "/schedules", "/skills", "/hosts", "/charts")


async def test_without_a_login_every_other_route_refuses(dashboard, crew):
    await dashboard.start()
    await crew.operator("/task a private matter")
    stranger, guesser, refused = dashboard.visitor(), dashboard.script("not-the-token"), set()
    for route in application(Site(crew.db, crew.config.access(), crew.config)).router.routes():
        path = re.sub(r"{\w+}", "1", route.resource.canonical.replace("{command}", "cancel"))
        if path not in OPEN:
            for visitor in (stranger, guesser):
                response = await visitor.request(route.method, path, data={"target": "1"})
                assert response.status == 401, path
                assert "private matter" not in response.body
            refused.add(path)
    assert refused >= {*PAGES, "/events", "/metrics", "/do/cancel", "/api/tasks", "/tasks/1/files/1"}
    sent_on = await stranger.get("/tasks/1", headers={"Accept": "text/html"})
    assert (sent_on.status, sent_on.headers["Location"]) == (303, "/login?next=/tasks/1")
    assert (await (await dashboard.operator()).get("/api/tasks")).status == 401


@on_every_platform
async def test_a_link_asked_for_in_a_group_comes_privately_survives_a_preview_and_works_once(dashboard, chat):
    await dashboard.start()
    address, secret = (await dashboard.link(ANN)).groups()
    assert [shown.chat for shown in chat.showing(secret)] == [chat.dm_chat(ANN)]
    assert address == f"{dashboard.url}/login"
    assert "Set-Cookie" not in (await dashboard.visitor().get(f"/login#{secret}")).headers
    assert secret not in await (await dashboard.operator()).page("/outbox")
    cookie = (await dashboard.visitor().sign_in(link=secret)).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie
    assert (await dashboard.visitor().sign_in(link=secret)).status == 401


@on_both_stores
async def test_links_and_sessions_expire_and_their_rows_go(dashboard, crew):
    await dashboard.start()
    ann, unused = await dashboard.person(ANN), await dashboard.link(BEN)
    crew.advance(601)
    assert (await dashboard.visitor().sign_in(link=unused[2])).status == 401
    await ann.page("/")
    crew.advance(hours=12)
    assert (await ann.get("/")).status == 401
    await dashboard.operator()
    assert await crew.db.column("SELECT kind FROM logins") == ["session"]


async def test_a_session_ends_with_signing_out_with_its_person_and_with_the_token(dashboard, crew, chat):
    await dashboard.start()
    ann, ben, operator = await dashboard.person(ANN), await dashboard.person(BEN), await dashboard.operator()
    copied = {cookie.key: cookie.value for cookie in ann.http.cookie_jar}
    await ann.request("POST", "/logout", data={"csrf": await ann.csrf()})
    assert (await dashboard.visitor().get("/", cookies=copied)).status == 401
    async with ben.http.get("/events") as stream:
        await crew.operator(f"/people remove slack:{chat.user(BEN)}")
        assert set((await stream.text()).split()) == {"data:", "changed"}
    assert (await ben.get("/")).status == 401
    await dashboard.start({"token": "a-new-token-altogether"})
    assert (await operator.get("/")).status == 401


@on_both_stores
async def test_a_person_sees_the_space_they_asked_in_and_their_own_work_and_nothing_else(dashboard, crew, chat, model):
    model.on("hidden", Call("write_file", path="a.txt", content="x"), Call("attach_file", path="a.txt"), "hidden too")
    await dashboard.start()
    posts = ((BEN, "shared job", 0), (ANN, "own job", 1), (BEN, "tag:hidden hidden job", 1), (BEN, "after:2 hidden", 1))
    for number, (person, text, room) in enumerate(posts, 1):
        chat.command(person, f"/task {text}", room=room)
        await crew.task(number, "completed")
    await crew.ask("/schedule every monday 9am hidden chore", BEN, room=1)
    await (await dashboard.person(BEN)).do("answer", target="3", text="hidden answer")
    ann, admin = await dashboard.person(ANN), await dashboard.person(ADMIN)
    for path in ("/", "/tasks"):
        assert {*re.findall(r'id="task-(\d+)"', await ann.page(path))} == {"1", "2"}
    for path in (*PAGES, "/tasks/1", "/tasks/2"):
        assert not re.search(r"hidden (job|chore|too|answer)|>hidden<", await ann.page(path)), path
    assert "Person 2 $" in await ann.reads("/charts")
    file = re.search(r"/tasks/3/files/(\d+)", await admin.page("/tasks/3"))
    for path in ("/tasks/3", file[0], f"/tasks/1/files/{file[1]}"):
        assert (await ann.get(path)).status == 404
    for path in ("/outbox", "/audit", "/audit.csv"):
        assert ((await ann.get(path)).status, (await admin.get(path)).status) == (403, 200)


async def test_actions_have_the_rights_that_they_have_in_chat(dashboard, crew, chat):
    await dashboard.start(runbooks={"deploy": {"command": ["true"], "approval": True}})
    chat.command(ANN, "/run deploy")
    await crew.task(1, "waiting")
    viewer, ben, ann = [await dashboard.person(person) for person in (VIEWER, BEN, ANN)]
    for visitor, command, why in (
        (viewer, "task", "Only a member"),
        (ben, "cancel", "or an admin can cancel"),
        (ann, "approve", "not an approver"),
        (ann, "pause", "Only an admin"),
    ):
        response = await visitor.do(command, target="1", text="work" * (command == "task"))
        assert (response.status, why in response.body) == (422, True), response.body
    await ann.do("cancel", target="1")
    await crew.task(1, "cancelled")
    await ann.do("retry", target="1")
    await crew.task(1, "waiting")


async def test_a_task_posted_on_the_web_shows_in_no_chat_and_to_no_other_member(dashboard, crew, chat):
    await dashboard.start()
    ann, ben = await dashboard.person(ANN), await dashboard.person(BEN)
    await ann.do("task", text="p:urgent is only text TOK1", priority="low")
    task = await crew.task(1, "completed")
    assert (task.text, task.priority) == ("p:urgent is only text TOK1", 3)
    await crew.quiet()
    assert chat.showing("TOK1") == chat.showing("DONE1") == []
    assert "DONE1" in await ann.page("/tasks/1")
    assert "TOK1" not in await ben.page("/") + await ben.page("/inbox")


async def test_a_persons_actions_are_paced_as_their_messages_are(dashboard):
    await dashboard.start(team={"messages_per_minute": 2})
    ann = await dashboard.person(ANN)
    assert [(await ann.do("task", text="work")).status for _ in range(3)] == [200, 200, 429]


async def test_forms_from_elsewhere_and_foreign_hosts_are_refused(dashboard, crew):
    await dashboard.start({"allowed_hosts": ["crewline.internal"]})
    operator, other = await dashboard.operator(), await dashboard.operator()
    foreign = {"Origin": "http://127.0.0.1:1"}
    for csrf, headers in (("", {}), (await other.csrf(), {}), (await operator.csrf(), foreign)):
        response = await operator.request("POST", "/do/task", data={"text": "x", "csrf": csrf}, headers=headers)
        assert response.status == 403
    assert (await other.request("POST", "/login", data={"token": TOKEN}, headers=foreign)).status == 403
    assert await crew.db.value("SELECT count(*) FROM tasks") == 0
    for host, status in (("other.example", 421), ("localhost.other.example", 421), ("crewline.internal:80", 200)):
        response = await operator.get("/", headers={"Host": host})
        assert response.status == status
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


async def test_signing_in_leads_only_to_the_dashboards_own_pages(dashboard):
    await dashboard.start()
    for wanted, landed in (("/tasks/7?page=2", "/tasks/7?page=2"), ("//other.example", "/"), ("/\\other.example", "/")):
        response = await dashboard.visitor().request("POST", "/login", params={"next": wanted}, data={"token": TOKEN})
        assert response.headers["Location"] == landed


async def test_guessing_the_token_is_cut_short(dashboard):
    await dashboard.start()
    visitor = dashboard.visitor()
    assert {(await visitor.sign_in(token=f"güess {n}")).status for n in range(WRONG_TOKENS_A_MINUTE)} == {401}
    assert (await visitor.sign_in(token=TOKEN)).status == 429


async def test_with_no_token_a_printed_link_signs_in_and_programs_are_told_what_to_set(dashboard, capsys):
    await dashboard.start({"token": None})
    visitor, link = dashboard.visitor(), await until(lambda: LINK.search(capsys.readouterr().err))
    assert (await visitor.sign_in(token="")).status == 401
    await visitor.sign_in(link=link[2])
    await visitor.page("/audit")
    for path in ("/api/tasks", "/metrics"):
        response = await dashboard.script("").get(path)
        assert (response.status, "Set [web] " in response.body) == (401, True)


async def test_web_says_so_when_there_is_no_dashboard(crew):
    await crew.start()
    assert "[web]" in (await crew.ask("/web")).text


async def test_a_busy_port_names_the_setting(crew):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(Misconfigured, match=r"\[web\] host and port"):
        await crew.start(web={"port": taken.getsockname()[1]}, node={"gateway": False})
        running, crew.running = crew.running, None
        await running
    await crew.service.db.close()


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ({"token": "short"}, "at least 8"),
        ({"host": "0.0.0.0", "metrics_token": "ten-letter"}, "metrics_token needs at least 16"),
        ({"public_url": "https://example.com/crew"}, "no path"),
    ],
)
def test_weak_tokens_and_unusable_addresses_are_refused(table, why):
    with pytest.raises(Misconfigured, match=why):
        loading.parse({"web": table}, None, {})


async def test_behind_a_proxy_links_and_cookies_are_for_its_address_and_a_guesser_locks_out_no_one_else(dashboard):
    await dashboard.start({"public_url": "https://Crew.example/"})
    assert (await dashboard.link(ANN))[1] == "https://crew.example/login"
    visitor = dashboard.visitor()

    def sign_in(token, client):
        headers = {"Host": "crew.example", "Origin": "https://crew.example", "X-Forwarded-For": client}
        return visitor.request("POST", "/login", data={"token": token}, headers=headers)

    for n in range(WRONG_TOKENS_A_MINUTE):
        await sign_in("wrong", f"192.0.2.{n}, 198.51.100.1")
    assert (await sign_in(TOKEN, "198.51.100.1")).status == 429
    assert "Secure" in (await sign_in(TOKEN, "198.51.100.2")).headers["Set-Cookie"]


async def test_a_file_that_holds_a_secret_cannot_be_downloaded(dashboard, crew, chat, model):
    await dashboard.start()
    chat.dm(ANN, "/task look TOK1", files={"app.log": f"start\n\0\nkey {model.settings()['api_key']}\n".encode()})
    await crew.task(1, "completed")
    response = await (await dashboard.operator()).get("/tasks/1/files/1")
    assert (response.status, "withheld" in response.body) == (403, True)
