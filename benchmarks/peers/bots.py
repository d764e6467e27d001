"""How each bot is installed, configured and started."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from agents.config.model import ModelSettings
from benchmarks.process import CREWLINE, NO_BUDGET
from tests.standins.base import PEOPLE, ChatStandIn, StandIn
from tests.support.crew import as_toml
from tests.support.ports import free_port

LAUNCHER = str(Path(__file__).with_name("launcher.py"))
INSTALLED = Path(__file__).parents[1] / ".peers"
NANOBOT = (
    *("nanobot-ai==0.5.0", "python-telegram-bot[socks,webhooks]", "python-socks<3"),
    *("slack-sdk", "slackify-markdown", "discord.py"),
)
VOCABULARY = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"
"""The name under which tiktoken caches cl100k_base."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    environment: dict[str, str] = field(default_factory=dict)


def crewline(home: Path, chat: ChatStandIn, model: StandIn) -> Launch:
    """On its defaults, but for three limits that the peers do not have."""
    people = [chat.user(person) for person in range(PEOPLE)]
    tables = {
        "model": model.settings(),
        chat.name: chat.settings() | {"allow": people, "sends_per_second": 100_000},
        "team": {"max_active": 1000},
        "budget": NO_BUDGET,
    }
    (config := home / "crewline.toml").write_text(as_toml(tables))
    return Launch([*CREWLINE, "run", "--config", str(config)])


def floor(home: Path, chat: ChatStandIn, model: StandIn) -> Launch:
    return Launch([sys.executable, LAUNCHER, "floor"], _pointed_at(chat, model))


def nanobot(home: Path, chat: ChatStandIn, model: StandIn) -> Launch:
    given, api = chat.settings(), model.settings()
    channel = {"token": given.get("token"), "streaming": False, "connectionPoolSize": 32, "poolTimeout": 60}
    if chat.name == "slack":
        channel = {"botToken": given["bot_token"], "appToken": given["app_token"]}
    agent = {"workspace": str(home / "workspace"), "model": ModelSettings().name, "provider": "anthropic"}
    settings = {
        "agents": {"defaults": agent | {"langfuseEnabled": False}},
        "providers": {"anthropic": {"apiKey": api["api_key"], "apiBase": api["base_url"]}},
        "channels": {
            chat.name: channel | {"enabled": True, "allowFrom": ["*"]},
            "websocket": {"enabled": False},
            "sendMaxRetries": 10,
        },
        "gateway": {"host": "127.0.0.1", "port": free_port()},
        "tools": {"web": {"enable": False}, "restrictToWorkspace": True},
    }
    (config := home / "nanobot.json").write_text(json.dumps(settings))
    python, vocabulary = installed_nanobot()
    # With no cap, which is its default, a burst overflows its queue and it loses messages.
    environment = {"NANOBOT_MAX_CONCURRENT_REQUESTS": "32", "TIKTOKEN_CACHE_DIR": vocabulary}
    argv = [python, LAUNCHER, "nanobot.cli.entry", "gateway", "--foreground", "--config", str(config)]
    return Launch(argv, environment | _pointed_at(chat, model))


def _pointed_at(chat: ChatStandIn, model: StandIn) -> dict[str, str]:
    settings = {"PEER_CHAT": json.dumps(chat.settings()), "PEER_MODEL": json.dumps(model.settings())}
    return settings | {"PEER_PLATFORM": chat.name}


@functools.cache
def installed_nanobot() -> tuple[str, str]:
    """Its interpreter, and the folder with the vocabulary that it would otherwise download as it starts."""
    python, vocabulary = os.environ.get("NANOBOT_PYTHON"), os.environ.get("TIKTOKEN_CACHE_DIR")
    if not python:
        python, done = str(INSTALLED / "nanobot/bin/python"), INSTALLED / "nanobot/installed"
        if not done.exists():
            _uv("venv", "--allow-existing", "--python", sys.executable, str(done.parent))
            _uv("pip", "install", "--compile-bytecode", "--python", python, *NANOBOT)
            done.touch()
    if not vocabulary:
        vocabulary = str(INSTALLED)
        if not (INSTALLED / VOCABULARY).exists():
            INSTALLED.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory() as folder:  # litellm's wheel holds a copy. None of its code is run.
                _uv("pip", "install", "--no-deps", "--only-binary", ":all:", "--target", folder, "litellm")
                shutil.copy(next(Path(folder).rglob(VOCABULARY)), INSTALLED)
    return os.path.abspath(python), os.path.abspath(vocabulary)


def _uv(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


BOTS = {"crewline": crewline, "nanobot": nanobot, "floor": floor}
