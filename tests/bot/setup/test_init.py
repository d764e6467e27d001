"""`crewline init`, at a real terminal and without one."""

import asyncio
import json
import os
import pty
import re
from contextlib import AsyncExitStack, suppress

import pytest

from bot.config import loading
from bot.config.schema import CHAT_PLATFORMS
from bot.platforms.slack.manifest import manifest
from tests.standins.base import until
from tests.standins.model import KEY
from tests.support.crew import stand_in


def flags(**tables):
    return [f"--set={name}.{key}={value}" for name, table in tables.items() for key, value in table.items()]


class Person:
    """Sits at the terminal of one command."""

    def __init__(self):
        self._keyboard, self.terminal = pty.openpty()
        os.set_blocking(self._keyboard, False)
        self._seen, self._read_to = b"", 0

    @property
    def screen(self):
        with suppress(OSError):
            while chunk := os.read(self._keyboard, 65536):
                self._seen += chunk
        return self._seen.decode(errors="replace")

    async def answer(self, question, text):
        asked = re.compile(rf"{re.escape(question)}[^\n]*: $")
        try:
            self._read_to = (await until(lambda: asked.search(self.screen, self._read_to))).end()
        except AssertionError:
            raise AssertionError(f"{question!r} was not asked: {self.screen}") from None
        os.write(self._keyboard, f"{text}\n".encode())


@pytest.fixture
async def at_a_terminal(real):
    person = Person()

    async def start(*arguments):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), person.terminal)
        real.process = await real.spawn("init", *arguments, start_new_session=True, **streams)
        return person

    yield start
    os.close(person.terminal)
    os.close(person._keyboard)


async def test_each_token_is_checked_as_it_is_entered_and_never_shown(real, at_a_terminal, model):
    async with AsyncExitStack() as stack:
        chats = {name: await stack.enter_async_context(stand_in(name)) for name in CHAT_PLATFORMS}
        right = {name: chat.settings() for name, chat in chats.items()}
        addresses = {name: {key: url for key, url in keys.items() if "_url" in key} for name, keys in right.items()}
        person = await at_a_terminal(*flags(model={"base_url": model.url}, **addresses))
        for question, text in [
            ("Anthropic API key", "sk-ant-mistyped"),
            ("Enter it again?", ""),
            ("Anthropic API key", f" {KEY} "),
            ("Let it search the web?", "y"),
            ("Which of", "slak"),
            ("Which of", "Slack, telegram discord and whatsapp"),
            ("Bot token", "xoxb-mistyped"),
            ("Enter it again?", "y"),
            ("Bot token", right["slack"]["bot_token"]),
            ("App-level token", "xapp-mistyped"),
            ("Enter it again?", "y"),
            ("App-level token", right["slack"]["app_token"]),
            ("Your member ID", "@ann"),
            ("Your member ID", "U01, U02"),
            ("Bot token", "“mistyped”"),
            ("Bot token", right["telegram"]["token"]),
            ("Your numeric user id", ""),
            ("Bot token", right["discord"]["token"]),
            ("Your user id", "123456789012345678"),
            ("Phone number ID", right["whatsapp"]["phone_number_id"]),
            ("Access token", right["whatsapp"]["token"]),
            ("App secret", right["whatsapp"]["app_secret"]),
            ("Your own phone number", "+44 7700 900123"),
            ("Its clone address", ""),
            ("Serve the dashboard", ""),
        ]:
            await person.answer(question, text)
        await until(lambda: "crewline run " in person.screen)
        assert await real.process.wait() == 0
    config, screen = loading.load(real.path, {}), person.screen
    assert real.path.stat().st_mode & 0o777 == 0o600
    assert config.model.api_key.get_secret_value() == KEY and config.model.web_search
    assert config.slack.app_token.get_secret_value() == right["slack"]["app_token"]
    assert (config.slack.admins, config.telegram.admins, config.whatsapp.admins) == (
        ("U01", "U02"),
        (),
        ("447700900123",),
    )
    assert min(len(config.web.token), len(config.whatsapp.verify_token)) >= 32
    assert json.loads(re.search(r"(?ms)^\{.*?^\}", screen.partition("Bot token")[0])[0]) == manifest()
    assert "https://discord.com/oauth2/authorize?client_id=" in screen
    assert [secret for secret in (*config.secrets(), "mistyped") if secret and secret in screen] == []


async def test_leaving_half_way_writes_nothing(real, at_a_terminal):
    person = await at_a_terminal()
    await person.answer("Anthropic API key", "")
    await person.answer("Which of", "\x04")
    assert await asyncio.wait_for(real.process.wait(), 30) == 1
    assert not real.path.exists() and "Traceback" not in person.screen


async def test_without_prompts_it_writes_a_config_that_serves_and_leaves_variables_where_they_are(real, chat, model):
    given = flags(slack=chat.settings() | {"admins": chat.user(0)}, model={"base_url": model.url})
    code, output, errors = await real.cli("init", "--yes", *given, environment={"ANTHROPIC_API_KEY": KEY})
    assert (code, errors) == (0, "") and "failed" not in output
    assert KEY not in real.path.read_text() and "[web]" not in real.path.read_text()
    real.process = await real.spawn("run", environment={"ANTHROPIC_API_KEY": KEY})
    await real.listening()
    chat.dm(0, "TOK1")
    await chat.wait_for("DONE1")


async def test_without_prompts_a_rejected_token_writes_nothing_unless_checks_are_off(real, chat):
    given = flags(slack=chat.settings() | {"app_token": "xapp-mistyped"})
    code, output, _ = await real.cli("init", *given)
    assert (code, real.path.exists()) == (1, False) and "failed  slack.app_token" in output
    chat.calls.clear()
    assert (await real.cli("init", "--no-check", *given))[0] == 0
    assert real.path.exists() and not chat.calls


@pytest.mark.parametrize("typed", ['["U1", "U2"]', "['U1','U2']", "[U1,U2]", '"U1", "U2"', "U1, U2"])
async def test_a_list_may_be_set_as_the_file_writes_it_or_as_a_shell_leaves_it(real, chat, typed):
    given = flags(slack=chat.settings() | {"admins": typed}, team={"tools": '["bash", "read_file"]', "name": '"ops"'})
    assert (await real.cli("init", "--no-check", *given))[0] == 0
    config = loading.load(real.path, {})
    assert (config.slack.admins, config.team.tools, config.team.name) == (("U1", "U2"), ("bash", "read_file"), "ops")


async def test_a_config_is_never_clobbered(real):
    real.path.write_text("# mine")
    code, _, errors = await real.cli("init", "--yes")
    assert (code, real.path.read_text()) == (1, "# mine") and "exists already" in errors


async def test_a_slip_in_a_flag_is_caught_before_any_question(real, at_a_terminal):
    person = await at_a_terminal("--set", "slack.api_ulr=http://127.0.0.1")
    assert await asyncio.wait_for(real.process.wait(), 30) == 2
    assert "Did you mean api_url?" in person.screen and "API key" not in person.screen
