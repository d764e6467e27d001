"""`crewline chat` without a model offers to take a key before it opens."""

import asyncio
import json
import os
import re
import tempfile
import tomllib
from pathlib import Path

import typer

from agents.model import routes
from bot.config import loading
from bot.setup import models, report
from bot.setup.draft import HEADING
from router.failures import Misconfigured

MODEL_TABLE = re.compile(r"^[ \t]*\[model\][ \t]*(#.*)?$", re.MULTILINE)
QUESTION = "No model is set up. Paste an Anthropic API key, or press Enter to go without"


def offer(given: Path | None) -> None:
    found = loading.find(given)
    config = loading.load(found)
    if config.model.configured or not config.node.worker:
        return None
    path, text = found or loading.default_path(), found.read_text(encoding="utf-8-sig") if found else HEADING
    while key := typer.prompt(QUESTION, default="", hide_input=True, show_default=False).strip():
        changed = _with_key(text, key)
        try:
            route = routes.chain(loading.parse(tomllib.loads(changed, parse_float=str), path, os.environ))[0]
            report.show([finding := asyncio.run(models.try_route(route))])
            if finding.state != "failed":
                _write(path.resolve(), changed)
                return typer.echo(f"It is saved in {path}, which only you can read now.")
        except Misconfigured as error:
            typer.echo(error)
        except (tomllib.TOMLDecodeError, OSError):
            return typer.echo(f"It cannot be added to {path}. Set api_key under [model] there, or ANTHROPIC_API_KEY.")
    return None


def _with_key(text: str, key: str) -> str:
    """The rest of the file, with its comments, stays as it is."""
    line = f"api_key = {json.dumps(key)}"
    if not (table := MODEL_TABLE.search(text)):
        return f"{text}\n[model]\n{line}\n"
    return f"{text[: table.end()]}\n{line}{text[table.end() :]}"


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as private:
        private.write(text)
    os.replace(private.name, path)
