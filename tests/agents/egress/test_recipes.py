"""The examples that need the network, from end to end."""

import asyncio
import io
import json
import shutil
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from aiohttp import web
from PIL import Image

from tests.agents.egress.packages import add_wheel
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN
from tests.support.jobs import asked, example, lines, script, sent_file
from tests.support.marks import need
from tests.support.ports import free_port

BARS = """
import struct, zlib

def draw(heights, path):
    rows = b"".join(b"\\0" + bytes(0 if y >= 10 - height else 255 for height in heights) for y in range(10))
    chunks = (b"IHDR" + struct.pack(">2I5B", len(heights), 10, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    open(path, "wb").write(b"\\x89PNG\\r\\n\\x1a\\n" + b"".join(framed))
"""
DRAW = """python3 -c 'import bars, sys; bars.draw([int(n) for n in sys.stdin], "chart.png")' < inputs/*/sales.csv"""


async def test_a_csv_becomes_a_picture_with_a_library_that_is_installed_once(crew, chat, model, site, tmp_path, curl):
    need(list(Path("/usr/lib").glob("python3*/ensurepip")), "python3-venv")
    site.folder = tmp_path / "index"
    add_wheel(site.folder, "bars", "1.0", {"bars.py": BARS})  # A small library stands in for matplotlib.
    model.on("chart this CSV", Call("post_task", text="Chart it"), agent="lead")
    model.on("Chart it", Call("bash", command=DRAW), Call("attach_file", path="chart.png"), "Here.", agent="teammate")
    model.on("spoil it", Call("bash", command="python3 -c 'import bars' && touch /workbench/x"), lambda got: got.result)
    await crew.start(**example("chart", chat, {"packages.example.com": site.host(), "quiet matplotlib": "quiet bars"}))
    chat.mention(ANN, "chart this CSV", files={"sales.csv": b"2\n9\n5\n"})
    await until(lambda: any(shown.files for shown in chat.shown), 150)
    picture = Image.open(io.BytesIO(await sent_file(chat, "chart.png")))
    assert [sum(not picture.getpixel((x, y)) for y in range(10)) for x in range(3)] == [2, 9, 5]

    await crew.restart()
    chat.command(ANN, "/task spoil it")
    assert "Read-only file system" in (await crew.task(2, "completed")).result
    assert sum(target.endswith(".whl") for target in site.targets) == 1


async def test_commands_go_on_without_a_workbench_whose_setup_failed(bench, site):
    bench.configure(sandbox={"setup": f"curl -s {site.url()}"})
    said = await bench.run("echo here; ls /workbench")
    assert said.startswith("here") and "`[sandbox] setup` failed" in said and "allow_hosts" in said
    assert not list((bench.folder / "workspace/workbench").iterdir())


@asynccontextmanager
async def running(folder, program, port, config, *options):
    need(shutil.which(program), program)
    (path := folder / f"{program}.json").write_text(json.dumps(config))
    options = (f"--config.file={path}", f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn", *options)
    process = await asyncio.create_subprocess_exec(program, *options, cwd=folder)
    try:
        yield
    finally:
        process.kill()
        await process.wait()


async def test_a_real_alert_is_diagnosed_from_live_metrics_beside_the_button_for_its_remedy(
    crew, chat, model, tmp_path, sender, variables, plain_site, curl
):
    restart = script(tmp_path / "restart", f'echo "$1" >> {tmp_path}/restarts')
    plain_site.pages["/metrics"] = lambda _: web.Response(
        text=f"pool_waiting {0 if lines(tmp_path / 'restarts') else 37}\n"
    )
    prometheus, alertmanager = free_port(), free_port()

    def diagnose(request):
        waiting = json.loads(request.result.splitlines()[2])["data"]["result"][0]["value"][1]
        return Call("runbook_restart", service="api", reason=f"{waiting} requests wait for the pool.")

    model.on(
        "find the cause",
        Call("bash", command=f"curl -s -d query=up 127.0.0.1:{prometheus}/api/v1/query"),
        Call("call_api", connection="prometheus", method="GET", path='/api/v1/query?query=pool_waiting{job="api"}'),
        diagnose,
        "Restarted.",
    )
    variables(ALERTS_SECRET=sender.secret, DEPLOY_TOKEN="a-long-deploy-token")
    swaps = {
        "8471": sender.port,
        "127.0.0.1:9090": f"127.0.0.1:{prometheus}",
        "/usr/local/bin/restart-service": restart,
    }
    await crew.start(**example("alert-triage", chat, swaps))
    await sender.ready()

    hook = {"url": f"http://127.0.0.1:{sender.port}/webhooks/prometheus"}
    hook["http_config"] = {"authorization": {"credentials": sender.secret}}
    routing = {
        "route": {"receiver": "crewline", "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "crewline", "webhook_configs": [hook]}],
    }
    rules = {"groups": [{"name": "api", "rules": [{"alert": "PoolExhausted", "expr": "pool_waiting > 10"}]}]}
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    scraping = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.json"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{alertmanager}"]}]}]},
        "scrape_configs": [{"job_name": "api", "static_configs": [{"targets": [plain_site.host("127.0.0.1")]}]}],
    }
    async with AsyncExitStack() as stack:
        alone = ("--cluster.listen-address=", "--storage.path=alerts")
        await stack.enter_async_context(running(tmp_path, "prometheus-alertmanager", alertmanager, routing, *alone))
        often = ("--rules.alert.resend-delay=1s", "--storage.tsdb.path=metrics")
        await stack.enter_async_context(running(tmp_path, "prometheus", prometheus, scraping, *often))
        await chat.wait_for("PoolExhausted", 90)
        request = await asked(chat, "runbook restart")
        assert "37 requests wait for the pool." in request.text
        assert '"job":"api"' in model.asked("find the cause")[-1].results[0]["content"]
        chat.press(ADMIN, request, "Approve")
        await chat.wait_for("Resolved: PoolExhausted", 90)
    assert lines(tmp_path / "restarts") == ["api"]
