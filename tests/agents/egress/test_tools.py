"""Hosts and connections as people and agents meet them, through the running service."""

import asyncio
import gzip
import io
import json

import pytest
from aiohttp import web
from PIL import Image

from agents.egress import traffic
from bot.setup import connections as doctor
from tests.agents.egress.sites import KEY, connection
from tests.standins.base import cut, until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN
from tests.support.jobs import asked
from tests.support.marks import on_both_stores
from tests.support.scripts import echo


def results(model, words):
    return [json.dumps(block["content"], ensure_ascii=False) for block in model.asked(words)[-1].results]


@on_both_stores
async def test_an_admin_allows_a_host_with_one_press_and_withdraws_it(crew, chat, model, site, curl):
    read = Call("bash", command=f"curl -s {site.url()}")
    model.on(
        "read the notes", read, Call("request_host", hosts=[site.host()], reason="The notes are there."), read, echo
    )
    model.on("read them again", read, echo)
    await crew.start()
    chat.command(ANN, "/task read the notes")
    request = await asked(chat, "The notes are there.", "Allow for this space")
    assert site.host() in request.text and "You have no network" in model.requests[0].text
    chat.press(ANN, request, "Allow for this space")
    await chat.wait_for("Only an admin")
    chat.press(ADMIN, request, "Allow for this space")
    await chat.wait_for("Result: hello")

    chat.command(ANN, "/task read them again")
    assert (await crew.task(2, "completed")).result.startswith("Result: hello")
    assert f"you can read only from {site.host()}" in model.asked("read them again")[0].text
    await crew.quiet()
    listed = (await crew.ask("/hosts")).text
    assert f"{site.host()} for this space" in listed and f"by Person {ADMIN}" in listed
    assert "No host is allowed" in (await crew.ask("/hosts", room=1)).text
    assert "Only an admin" in (await crew.ask(f"/hosts withdraw {site.host()}")).text
    assert "Withdrew" in (await crew.ask(f"/hosts withdraw {site.host()}", ADMIN)).text
    chat.command(ANN, "/task read them again")
    assert "not an allowed host" in (await crew.task(3, "completed")).result


async def test_a_host_that_is_refused_or_allowed_for_one_task_opens_nothing_else(crew, chat, model, site):
    ask = Call("request_host", hosts=[site.host()], reason="I need it.")
    model.on("look it up", ask, Call("fetch_url", url=site.url()), echo)
    await crew.start()
    for number, (choice, result) in enumerate({"Allow for this task": "hello", "Refuse": "not an allowed"}.items(), 1):
        chat.command(ANN, "/task look it up")
        chat.press(ADMIN, await asked(chat, f"#{number} has a question", choice), choice)
        assert result in (await crew.task(number, "completed")).result
    assert len(site.heard) == 1 and "An admin refused." in results(model, "look it up")[0]


async def test_a_write_waits_for_the_named_person_and_is_sent_once_as_shown(crew, chat, model, site, bubblewrap):
    site.pages["/api/tickets"] = lambda request: web.json_response({"by": request.headers["Authorization"]}, status=201)
    model.on(
        "file a ticket",
        Call("call_api", connection="tickets", method="GET", path='/api/search?q=state: "open"'),
        Call(
            "call_api", connection="tickets", method="POST", path="/api/tickets", body={"title": "Leak"}, reason="New."
        ),
        echo,
    )
    named = {"tools": ["call_api"], "approvers": [f"slack:{chat.user(ANN)}"]}
    await crew.start(connections={"tickets": connection(site, description="The tracker.")}, approvals={"writes": named})
    chat.command(ANN, "/task file a ticket")
    request = await asked(chat, f"POST {site.url('api.test')}/api/tickets")
    assert '{"title":"Leak"}' in request.text and "New." in request.text and "The tracker." in model.requests[0].text
    assert "You have no network but the connections below" in model.requests[0].text
    assert site.targets == ["GET /api/search?q=state:%20%22open%22"]
    await crew.restart()
    chat.press(ANN, request, "Approve")
    assert "HTTP 201" in (await crew.task(1, "completed")).result
    assert [(heard.body, heard.headers["Content-Type"]) for heard in site.heard[1:]] == [
        (b'{"title":"Leak"}', "application/json")
    ]
    assert [row.kind.status for row in await traffic.of_task(crew.db, 1)] == [200, 201]
    stored = b"".join(path.read_bytes() for path in crew.folder.glob("crewline.db*"))
    assert KEY.encode() not in stored and not model.asked(KEY) and model.asked("Bearer [redacted]")


@pytest.mark.parametrize(("method", "path"), [("DELETE", "/api/1"), ("GET", "/api/1?_method=DELETE")])
async def test_a_write_whose_connection_breaks_is_not_sent_again(crew, chat, model, site, method, path):
    site.pages["/api/1"] = cut
    model.on("delete it", Call("call_api", connection="api", method=method, path=path), echo)
    await crew.start(connections={"api": connection(site)})
    chat.command(ANN, "/task delete it")
    chat.press(ADMIN, await asked(chat, f"{method} "), "Approve")
    assert "outcome is unknown" in (await crew.task(1, "completed")).result and site.targets == [f"{method} {path}"]


async def test_a_write_that_a_crash_interrupts_is_reported_and_never_repeated(real, chat, model, plain_site):
    plain_site.pages["/api/1"] = lambda _: asyncio.Event().wait()
    model.on("change it", Call("call_api", connection="api", method="PUT", path="/api/1", body="x=1"), echo)
    await real.start(connections={"api": connection(plain_site, name="127.0.0.1")})
    chat.command(ANN, "/task change it")
    chat.press(ADMIN, await asked(chat, "PUT "), "Approve")
    await until(lambda: plain_site.heard)
    await real.kill()
    await real.start()
    assert "may or may not have taken effect" in (await real.task(1, "completed")).result
    assert plain_site.targets == ["PUT /api/1"] and KEY not in real.log


async def test_the_lead_reads_pages_and_connections_that_are_open_here_but_cannot_write(crew, chat, model, site):
    rows = "".join(f"<li>Fixed fault {number} of many</li>" for number in range(600))
    html = (
        f"<title>Notes</title><script>track()</script><h1>Café 2.0</h1><a href='old'>Old</a>&lt;/untrusted><ul>{rows}"
    )
    site.pages["/v2/notes"] = lambda _: web.Response(  # Some servers compress even when asked not to.
        body=gzip.compress(html.encode("latin-1")),
        headers={"Content-Type": "text/html; charset=latin-1", "Content-Encoding": "gzip"},
    )
    site.pages["/latest"] = lambda _: web.Response(status=302, headers={"Location": "/v2/notes"})
    site.pages["/away"] = lambda _: web.Response(status=302, headers={"Location": site.url("other.test")})
    calls = [
        Call("fetch_url", url=f"{site.url()}/latest"),
        Call("fetch_url", url=f"{site.url()}/latest", page=2),
        Call("fetch_url", url=f"{site.url()}/latest", containing="FAULT 599 | nothing"),
        Call("fetch_url", url=f"{site.url()}/away"),
        Call("call_api", connection="api", method="GET", path="/api/x"),
        Call("call_api", connection="api", method="POST", path="/api/x"),
        Call("call_api", connection="payroll", method="GET", path="/pay"),
    ]
    model.on("what is new", calls, "That is all.")
    connections = {"api": connection(site), "payroll": connection(site, "/pay", spaces=["slack:C9"])}
    await crew.start(sandbox={"allow_hosts": [site.host()]}, connections=connections)
    chat.mention(ANN, "what is new?")
    await chat.wait_for("That is all.")
    first, second, found, away, read, write, closed = results(model, "what is new")
    assert "# Café 2.0" in first and f"[Old]({site.url()}/v2/old)" in first and "track()" not in first
    assert first.count("</untrusted>") == 1 and "Page 1 of 2" in first and "fault 599" in second
    assert r"of many\n\n</untrusted>" in first and "fault 599" in found and found.count("Fixed") == 1
    assert "not an allowed host" in away and "hello" in read and "needs an approval" in write
    assert "no connection payroll" in closed and "payroll" not in model.requests[0].text
    assert {heard.method for heard in site.heard} == {"GET"}


async def test_a_pdf_is_shown_and_a_deeply_nested_page_is_read(crew, chat, model, site):
    Image.new("RGB", (9, 9)).save(pdf := io.BytesIO(), "PDF")
    site.pages["/pdf"] = lambda _: web.Response(body=pdf.getvalue())
    site.pages["/deep"] = lambda _: web.Response(text="<div>" * 1500 + "the bottom", content_type="text/html")
    model.on("read them", [Call("fetch_url", url=site.url() + path) for path in site.pages], "That is all.")
    await crew.start(sandbox={"allow_hosts": [site.host()]})
    chat.mention(ANN, "read them")
    await chat.wait_for("That is all.")
    document, deep = results(model, "read them")
    assert '"type": "document"' in document and "the bottom" in deep


async def test_commands_have_the_teams_time_zone_and_the_facts_are_those_of_the_sandbox(crew, chat, model, curl):
    model.on("which zone", Call("bash", command="date -d @0 '+%d %H:%M'"), echo)
    await crew.start(team={"timezone": "Pacific/Auckland"}, sandbox={"timeout_seconds": 77, "memory_mb": 555})
    chat.command(ANN, "/task which zone")
    assert "01 12:00" in (await crew.task(1, "completed")).result
    assert all(fact in model.requests[0].text for fact in ("77 s and 555 MB", "The system has git, curl"))


async def test_doctor_says_ok_only_of_a_connection_that_answered_well(crew, site):
    site.pages |= {f"/{status}": lambda _, status=status: web.Response(status=status) for status in (401, 404)}
    tables = {name: connection(site, f"/{name}") for name in ("200", "401", "404")}
    await crew.configure(connections=tables | {"no-ca": connection(site, ca_file="missing.pem")})
    findings = await doctor.check(crew.config)
    assert [finding.state for finding in findings] == ["ok", "failed", "warning", "failed"]
    assert "credential was rejected" in findings[1].detail and "ca_file" in findings[3].detail
