"""A real MCP server, through the service."""

import socket
import subprocess
import sys

import pytest

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, ROOT
from tests.support.jobs import asked, lines, place, sent_file

SERVER = [sys.executable, "-P", str(ROOT / "tests/standins/mcp_server.py")]
TOKEN = "mcp-token-0123456789"
ADD = Call("mcp_desk_add", a=40, b=2)
ALL = {"tools": ["mcp_desk_*"]}


def told(request):
    return f"It said: {request.result}"


@pytest.fixture
def stdio(tmp_path):
    return {"command": SERVER[0], "args": SERVER[1:], "env": {"MCP_CALLS": str(tmp_path / "calls")}}


@pytest.fixture
def http():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        process = subprocess.Popen([*SERVER, str(fd)], env={"MCP_TOKEN": TOKEN}, pass_fds=[fd])
        yield {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"Authorization": f"Bearer {TOKEN}"}}
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A server can take long to start on a busy machine."""
    monkeypatch.setattr("agents.mcp.servers.WAIT_SECONDS", 60)


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_each_teammate_has_its_own_tools_and_needs_approval_unless_exempt(crew, chat, model, request, transport):
    model.on("add them", ADD, told)
    desk = request.getfixturevalue(transport) | {"no_approval_for": {"ada": ["add"]}}
    await crew.start(mcp={"desk": desk}, teammates={"ada": ALL, "bob": {"tools": ["mcp_desk_add"]}, "cy": {}})
    chat.command(ANN, "/task to:ada add them")
    await chat.wait_for("It said: 42", 60)
    chat.command(ANN, "/task to:cy add them")
    await chat.wait_for("It said: You have no tool named")
    chat.command(ANN, "/task to:bob add them")
    approval = await asked(chat, "Call mcp_desk_add")
    assert '"a": 40' in approval.text
    assert [name for name in model.requests[-1].tools if name.startswith("mcp")] == ["mcp_desk_add"]
    chat.press(ADMIN, approval, "Approve")
    assert (await crew.task(3, "completed")).result == "It said: 42"


async def test_a_dead_server_fails_that_call_and_is_reconnected(crew, chat, model, stdio, tmp_path):
    model.on("try them", Call("mcp_desk_crash"), ADD, told)
    await crew.start(mcp={"desk": stdio | {"no_approval": ["*"]}, "gone": {"command": "/no/such"}}, team=ALL)
    chat.command(ANN, "/task try them")
    await chat.wait_for("It said: 42", 90)
    assert model.requests[1].results[0]["is_error"] and "may have taken effect" in model.requests[1].result
    assert lines(tmp_path / "calls") == ["crash"]


async def test_a_call_that_a_restart_cuts_short_is_not_made_again(crew, chat, model, stdio, tmp_path):
    model.on("wait for it", Call("mcp_desk_slow"), told)
    await crew.start(mcp={"desk": stdio | {"no_approval": ["*"]}}, team=ALL)
    chat.command(ANN, "/task wait for it")
    await until(lambda: lines(tmp_path / "calls"), 60)
    await crew.restart()
    await chat.wait_for("It said: Interrupted", 60)
    assert lines(tmp_path / "calls") == ["slow"]


async def test_a_viewers_run_calls_only_read_only_tools_unasked(crew, chat, model, stdio, sender, tmp_path):
    model.on("likely cause", ADD, Call("mcp_desk_crash"), told)
    await crew.start(
        mcp={"desk": stdio | {"no_approval": ["*"], "read_only": ["add"]}},
        team=ALL,
        webhooks={"app": {"kind": "json", "secret": sender.secret, "chat": place(chat)}},
        webhook_listener={"port": sender.port},
    )
    await sender.ready()
    await sender.post("app", {"down": True})
    chat.press(ADMIN, await asked(chat, "Call mcp_desk_crash"), "Deny")
    await chat.wait_for("It said: Not approved")
    assert (model.requests[1].result, lines(tmp_path / "calls")) == ("42", [])


async def test_an_approver_sees_all_of_a_long_action_and_its_hidden_characters(crew, chat, model):
    model.on("write it", Call("write_file", path="a\u202etxt.sh", content="x" * 30_000 + "the end"))
    await crew.start(approvals={"writes": {"tools": ["write_file"]}})
    chat.command(ANN, "/task write it")
    await chat.wait_for("a\\u202etxt.sh")
    assert chat.showing("the attached file has all of it")
    assert b"x" * 30_000 + b"the end" in await sent_file(chat, ".md")
