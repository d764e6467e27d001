import asyncio
import re
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

import psutil
import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from agents.config.mcp import McpSettings
from agents.mcp.servers import McpServers
from agents.mcp.tools import McpTool, full_name, input_schema
from router.failures import Refused
from tests.standins.base import until
from tests.support.crew import ROOT

SERVER = str(ROOT / "tests/standins/mcp_server.py")
TOKEN = "mcp-secret-token"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr("agents.mcp.servers.WAIT_SECONDS", 60)


@pytest.fixture
def env(tmp_path):
    return {"MCP_TOKEN": TOKEN, "MCP_CALLS": str(tmp_path / "calls")}


@pytest.fixture
def http(env):
    """Starts a server, always at the same address, and returns that."""
    started = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def start():
            fd = listener.fileno()
            started.append(subprocess.Popen([sys.executable, "-P", SERVER, str(fd)], env=env, pass_fds=[fd]))
            return f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"

        yield start
        for process in started:
            process.kill()
            process.wait()


def stdio(env, **more):
    return McpSettings(command=sys.executable, args=["-P", SERVER], env=env, **more)


@asynccontextmanager
async def running(**tables):
    servers = McpServers(tables)
    owner = asyncio.create_task(servers.run())
    try:
        yield servers
    finally:
        owner.cancel()
        with pytest.raises(asyncio.CancelledError):
            await owner


async def call(servers, name, /, **arguments):
    result = await servers.call(McpTool("desk", name, "", "", {}), arguments)
    return result.text, result.is_error


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_tools_work_and_a_crash_fails_one_call_only(transport, env, http, tmp_path):
    table = (
        stdio(env) if transport == "stdio" else McpSettings(url=http(), headers={"Authorization": f"Bearer {TOKEN}"})
    )
    async with running(desk=table) as servers:
        tools = await servers.tools()
        assert [tool.name for tool in tools] == ["add", "env.get", "pid", "fail", "slow", "freeze", "crash"]
        add = tools[0]
        assert (add.full_name, add.description) == ("mcp_desk_add", "Add two numbers.")
        assert add.schema["required"] == ["a", "b"]
        assert await call(servers, "add", a=1, b=2) == ("3", False)
        text, failed = await call(servers, "fail")
        assert failed and "no such ticket" in text

        text, failed = await call(servers, "crash")
        assert failed and "may have taken effect" in text
        assert await servers.tools() == tools
        if transport == "http":
            http()
        assert await call(servers, "add", a=2, b=2) == ("4", False)
    assert (tmp_path / "calls").read_text() == "crash\n"


async def test_a_slow_call_keeps_the_server_and_a_frozen_server_is_replaced(env, tmp_path):
    async with running(desk=stdio(env, timeout_seconds=2)) as servers:
        first = await call(servers, "pid")
        text, failed = await call(servers, "slow")
        assert failed and "no answer in time" in text
        assert await call(servers, "pid") == first
        assert (await call(servers, "freeze"))[1]
        second = await call(servers, "pid")
        assert not second[1] and second != first and not psutil.pid_exists(int(first[0]))
    assert (tmp_path / "calls").read_text() == "slow\nfreeze\n"


def test_a_stdio_server_sees_only_its_own_secrets_is_logged_and_ends_with_us(env, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-secret")

    async def use():
        async with running(desk=stdio(env)) as servers:
            assert await call(servers, "env.get", name="SLACK_BOT_TOKEN") == ("unset", False)
            assert await call(servers, "env.get", name="MCP_TOKEN") == ("[redacted]", False)
            return int((await call(servers, "pid"))[0])

    with capture_logs() as logs:
        assert not psutil.pid_exists(uvloop.run(use()))
    assert [entry["text"] for entry in logs] == ["starting with [redacted]"]


async def test_servers_that_never_start_are_explained_and_spare_the_others(env, http, monkeypatch):
    locked_out = McpSettings(url=http(), headers={"Authorization": "Bearer wrong-token"})
    with capture_logs() as logs:
        async with running(desk=McpSettings(command="/no/such"), locked=locked_out, good=stdio(env)) as servers:
            assert {tool.server for tool in await servers.tools()} == {"good"}
            await until(lambda: sum(entry["server"] == "locked" for entry in logs) >= 2)
            monkeypatch.setattr("agents.mcp.servers.WAIT_SECONDS", 0.01)
            text, failed = await call(servers, "add")
    assert failed and "/no/such" in text and "was not made" in text
    assert "401 Unauthorized; check [mcp.locked] headers" in str(logs) and "wrong-token" not in str(logs)


async def test_a_reload_restarts_only_the_servers_that_are_reached_differently_and_lets_calls_finish(env, tmp_path):
    async with running(desk=stdio(env)) as servers:
        first, _ = await call(servers, "pid")
        servers.configure({"desk": stdio(env, read_only=["pid"], timeout_seconds=90)}, ())
        assert await call(servers, "pid") == (first, False)
        begun = asyncio.create_task(call(servers, "slow"))
        await until((tmp_path / "calls").exists)
        servers.configure({"desk": stdio(env | {"TEAM": "new"})}, ())
        assert await call(servers, "env.get", name="TEAM") == ("new", False)
        (tmp_path / "calls.release").touch()
        assert await begun == ("late", False)
        await until(lambda: not psutil.pid_exists(int(first)))
        servers.configure({}, ())
        assert await servers.tools() == []


def test_without_servers_the_sdk_is_not_imported():
    program = (
        "import asyncio, sys; from agents.mcp.servers import McpServers\n"
        "async def main():\n"
        "    servers = McpServers({}); owner = asyncio.create_task(servers.run()); await asyncio.sleep(0.01)\n"
        "    print(await servers.tools(), owner.done(), 'mcp' in sys.modules)\n"
        "asyncio.run(main())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "[] False False\n"


@settings(derandomize=True, deadline=None)
@given(st.sets(st.text("ab_.é", max_size=4) | st.text(min_size=60, max_size=70)))
def test_names_are_valid_and_unique(tools):
    servers, tools = ["a", "a_b", "a_"], tools | {"b_a", "a", "_a"}
    names = {full_name(server, tool, servers) for server in servers for tool in tools}
    assert len(names) == len(servers) * len(tools)
    assert all(re.fullmatch("[a-zA-Z0-9_-]{1,64}", name) for name in names)


def test_schemas_lose_nonstandard_keywords_but_no_property_or_value():
    schema = {
        "$schema": "http://json-schema.org/draft-04/schema#",
        "properties": {
            "x-id": {"type": "integer", "nullable": True, "required": True, "minimum": 0, "exclusiveMinimum": True},
            "tags": {"items": {"anyOf": [{"x-order": 1, "default": {"x-kept": 1}}]}},
        },
        "oneOf": [{"properties": {"name": {"type": "string"}}}],
    }
    assert input_schema(schema) == {
        "type": "object",
        "properties": {
            "x-id": {"type": "integer", "minimum": 0},
            "tags": {"items": {"anyOf": [{"default": {"x-kept": 1}}]}},
            "name": {"type": "string"},
        },
    }


@pytest.mark.parametrize("key", ["filter[id]", "$top", "k" * 65])
def test_an_argument_that_the_api_cannot_name_is_left_out_and_its_tool_too_if_it_is_required(key):
    schema = {"properties": {key: {}, "page.size": {}}}
    assert list(input_schema(schema)["properties"]) == ["page.size"]
    with pytest.raises(Refused, match="refuses such a name"):
        input_schema(schema | {"required": [key]})
