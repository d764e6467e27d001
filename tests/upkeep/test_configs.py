"""The configs that came with format 1 still load. Their copies in `configs-1` never change."""

import re
import tomllib
from pathlib import Path

import pytest

from bot.config import loading
from tests.support.crew import merged

FOLDER = Path(__file__).parent / "configs-1"
FILES = {path.name: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.toml"))}
FILES["config.example.toml, all switched on"] = re.sub(r"(?m)^# ", "", FILES["config.example.toml"])
IN_THE_DOCS = re.findall(r"(?ms)^#### (\S+)\n(.*?)(?=^####|\Z)", (FOLDER / "docs.txt").read_text(encoding="utf-8"))
TOKENS = {
    "SLACK_BOT_TOKEN": "xoxb-1-abcdefgh",
    "SLACK_APP_TOKEN": "xapp-1-abcdefgh",
    "TELEGRAM_BOT_TOKEN": "1:abcdefgh",
}
TAKEN_FOR_GRANTED = {
    "runbook_restart": {"runbooks": {"restart": {"command": ["true"]}}},
    '"deploy*"': {"runbooks": {"deploy": {"command": ["true"]}}, "mcp": {"cloud": {"command": "true"}}},
}
"""What a page's example refers to without showing it."""
A_WEBHOOK = '[webhooks.forge]\nkind = "github"\nsecret = "env:SECRET"\nchat = "slack:C0OPS"\n'


def differences(given, loaded, path=""):
    """The keys whose numbers and switches are not as they were written. Texts are not compared, as many are parsed."""
    if isinstance(given, dict) and isinstance(loaded, dict):
        return [found for key in given for found in differences(given[key], loaded.get(key), f"{path}.{key}")]
    return [path] if isinstance(given, int) and loaded not in (given, str(given)) else []


@pytest.mark.parametrize(("name", "text"), [*FILES.items(), *IN_THE_DOCS], ids=[*FILES, *(n for n, _ in IN_THE_DOCS)])
def test_it_loads_with_its_values(name, text, tmp_path):
    text = A_WEBHOOK * text.startswith("when") + text.replace("…", "1234.abcd.efgh")
    tables = tomllib.loads(text)
    for words, more in TAKEN_FOR_GRANTED.items():
        if words in text:
            tables = merged(merged({}, more), tables)
    variables = dict.fromkeys(re.findall(r'(?m)^[^#\n]*"env:(\w+)"', text), "s3cr3t" * 8)
    config = loading.parse(tables, tmp_path / "crewline.toml", TOKENS | variables)
    assert differences(tables, config.model_dump(warnings=False)) == []
