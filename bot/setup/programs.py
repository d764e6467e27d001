"""Whether the programs that runbooks need can be started. None of them is run."""

import os
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

from agents.config.runbooks import CommandSettings
from bot.config.schema import Config
from router.platforms.protocol import Finding

HEAD_BYTES = 256
"""As much of a script as Linux reads to find its interpreter."""
Fault = tuple[str, str]
"""What is wrong, and its fix."""


def check(config: Config) -> Iterator[Finding]:
    for name, runbook in config.runbooks.items():
        subject = f"Runbook {name}"
        commands = filter(None, map(runbook.command_of, ("", *(step.name for step in runbook.steps))))
        faults = [Finding(subject, "failed", *fault) for command in commands for fault in _faults(command)]
        yield from dict.fromkeys(faults) or [Finding(subject, "ok", "Its programs and secrets are here.")]


def _faults(command: CommandSettings) -> Iterator[Fault]:
    if command.cwd and not command.cwd.is_dir():
        yield f"{command.cwd} is not a folder.", "Make it, or correct cwd."
    if program := _find(command.command[0], command):
        yield from _faults_of_script(program, command)
    else:
        yield f"{command.command[0]} cannot be run.", "Install it, or give its absolute path."
    for secret in command.secrets:
        if secret not in os.environ:
            yield f"The variable {secret} is not set.", "Set it for the service."


def _find(program: str, command: CommandSettings) -> str | None:
    # With no `cwd`, a runbook's command starts in an empty folder, where a relative path finds nothing.
    folder = command.cwd or Path(os.devnull)
    return shutil.which(str(folder / program) if "/" in program else program, path=command.env.get("PATH"))


def _faults_of_script(program: str, command: CommandSettings) -> Iterator[Fault]:
    try:
        with open(program, "rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError:  # A binary can be run without the right to read it.
        return
    line = head.partition(b"\n")[0]
    if line.startswith(BOM_UTF8):
        yield f"{program} starts with a byte order mark.", "Save it as UTF-8 without one."
    elif not line.startswith(b"#!") or not line[2:].strip():
        if b"\0" not in head:
            yield f"{program} does not name its interpreter.", "Start it with a line such as #!/bin/sh."
    elif line.endswith(b"\r"):
        yield f"{program} has Windows line ends (CRLF).", "Save it with LF line ends, as dos2unix does."
    else:
        for interpreter in _interpreters(os.fsdecode(line[2:]).split()):
            if not _find(interpreter, command):
                yield f"{program} needs {interpreter}, which cannot be run.", "Install it, or correct the #! line."


def _interpreters(words: list[str]) -> list[str]:
    """Only `env` looks along PATH. Its options and variables are not followed."""
    first = words[0] if "/" in words[0] else f"./{words[0]}"
    is_plain_env = first.endswith("/env") and len(words) == 2 and not words[1].startswith("-")
    return [first, words[1]] if is_plain_env else [first]
