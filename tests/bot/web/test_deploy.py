"""The files in deploy/, and the pages about them, agree with the product."""

import configparser
import json
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

from bot.config import loading
from tests.support.crew import ANN, ROOT
from tests.support.marks import need

DEPLOY = ROOT / "deploy"


def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    need(shutil.which("systemd-analyze"), "systemd")
    text = (DEPLOY / "crewline.service").read_text()
    (unit := tmp_path / "crewline.service").write_text(text.replace("/opt/crewline/bin/crewline", sys.executable))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0 and "crewline" not in checked.stderr, checked.stderr


def test_the_container_config_loads_with_what_compose_passes_and_both_leave_time_to_drain():
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["crewline"]
    variables = {name: re.sub(r"\${.*?}", "0123456789abcdef", value) for name, value in service["environment"].items()}
    config = loading.load(DEPLOY / Path(service["volumes"][0].partition(":")[0]), variables)
    assert config.store.url.endswith("@postgres/crewline")
    assert service["ports"] == [f"127.0.0.1:{config.web.port}:{config.web.port}"]
    (unit := configparser.ConfigParser()).read(DEPLOY / "crewline.service")
    for seconds in (unit["Service"]["TimeoutStopSec"], service["stop_grace_period"].removesuffix("s")):
        assert int(seconds) > 2 * config.node.drain_seconds


async def test_the_docs_name_exactly_the_metrics_that_there_are(dashboard):
    await dashboard.start()
    served = re.findall(r"# TYPE (\w+)", await dashboard.script().page("/metrics"))
    assert set(re.findall(r"\bcrewline_[a-z_\d]+", (ROOT / "docs/deploy.md").read_text())) == set(served)


async def test_one_trace_follows_a_message_from_the_inbox_to_the_outbox_in_the_log(real, chat):
    await real.start()
    for number in (1, 2):
        chat.command(ANN, f"/task TOK{number}")
        await chat.wait_for(f"DONE{number}")
    await real.quiet()
    await real.kill(signal.SIGTERM)
    trace = (await real.task(2)).origin.trace
    lines = [json.loads(line) for line in real.log.splitlines() if line.startswith("{")]
    events = Counter(line["event"] for line in lines if line.get("trace") == trace)
    assert (events["received"], events["claimed"], events["sent"]) == (1, 1, 2)
