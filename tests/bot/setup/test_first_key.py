"""`crewline chat` without a model."""

import asyncio
import io

import pytest

from bot.config import loading
from bot.setup import first_key
from tests.standins.model import KEY


@pytest.fixture
def offer(model, monkeypatch, tmp_path):
    """Types these lines at the offer, and gives the config's path."""
    monkeypatch.setattr("agents.model.providers.ANTHROPIC_URL", model.url)
    monkeypatch.setattr("getpass.getpass", input)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for variable in (*loading.VARIABLES, "CREWLINE_CONFIG"):
        monkeypatch.delenv(variable, raising=False)

    async def offer(text, *typed):
        if text is not None:
            (tmp_path / "crewline.toml").write_text(text)
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        await asyncio.to_thread(first_key.offer, None)
        return loading.find(None)

    return offer


@pytest.mark.parametrize("text", [None, "# Ours.\n[team]\nname = 'a'", '[model]  # Ours.\neffort = "low"\n[team]\n'])
async def test_a_key_that_works_is_saved_privately_beside_what_was_there(offer, text, capsys):
    path = await offer(text, "sk-ant-mistyped", KEY)
    assert loading.load(path, {}).model.api_key.get_secret_value() == KEY
    assert path.stat().st_mode & 0o777 == 0o600 and all(line in path.read_text() for line in (text or "").split("\n"))
    assert "key was rejected" in capsys.readouterr().out


async def test_nothing_is_written_without_a_key_or_where_it_does_not_fit(offer, capsys):
    assert await offer(None, "") is None
    assert (await offer('model = {effort = "low"}', KEY)).read_text() == 'model = {effort = "low"}'
    assert "It cannot be added" in capsys.readouterr().out


async def test_the_long_advice_is_given_once(real):
    await real.configure(model=None, slack=None)
    code, output, errors = await real.cli("chat", stdin="hello\n/task one\n/task two\nhello again\n")
    assert code == 0 and "Your request is kept" in output
    assert (output + errors).count("api_key or base_url") == 1
