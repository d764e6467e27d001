"""The example config loads, and the generated pages say what the code does."""

import re

import pytest

from agents.config.model import ModelSettings
from agents.config.retention import RetentionSettings
from agents.config.settings import BudgetSettings
from bot.config import loading
from scripts import make_reference
from tests.support.crew import ROOT

EXAMPLE = ROOT / "config.example.toml"


def test_the_example_loads_as_it_is_and_switches_nothing_on():
    config = loading.load(EXAMPLE, {})
    assert (config.platforms, config.web) == ({}, None)
    assert (config.model.name, config.budget) == (ModelSettings().name, BudgetSettings())


def test_the_example_loads_with_every_commented_part_switched_on(tmp_path):
    text = re.sub(r"(?m)^# ", "", EXAMPLE.read_text())
    (path := tmp_path / "crewline.toml").write_text(text)
    config = loading.load(path, dict.fromkeys(re.findall(r'"env:(\w+)"', text), "s3cr3t" * 8))
    assert list(config.platforms) == ["slack", "telegram", "discord", "whatsapp"]
    assert [step.kind for step in config.runbooks["deploy"].steps] == ["approval", "command", "command"]
    assert config.retention == RetentionSettings()


@pytest.mark.parametrize("path", make_reference.PAGES, ids=lambda path: path.name)
def test_the_reference_is_current(path):
    assert path.read_text(encoding="utf-8") == make_reference.PAGES[path](), "run `python -m scripts.make_reference`"


def test_every_key_is_described():
    assert [line for line in make_reference.configuration().splitlines() if line.endswith("|  |")] == []
