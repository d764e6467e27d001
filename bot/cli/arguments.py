"""Turning a shell's arguments into the text of a chat command, which must read each value as it was typed."""

import re
from collections.abc import Collection, Sequence

from bot.commands import parsing, schedules, tasks
from router.failures import Refused

OPTION = re.compile(r"([A-Za-z]+):(\S.*)", re.DOTALL)
NAMED_VALUE = re.compile(r"([A-Za-z_]\w*=)?(.*)", re.DOTALL)


def command_text(name: str, words: Sequence[str]) -> str:
    """The shell has removed the quotes. They are put back only where the command takes them off again."""
    match name:
        case "run":
            return " ".join(map(_runbook_argument, words))
        case "task":
            return _of_a_task(words)
        case "schedule":
            return _of_a_schedule(words)
    return " ".join(words)


def _runbook_argument(word: str) -> str:
    return NAMED_VALUE.sub(lambda found: (found[1] or "") + parsing.quoted(found[2]), word, count=1)


def _as_option(word: str, known: Collection[str]) -> str | None:
    found = OPTION.fullmatch(word)
    if not found or parsing.option_name(found[1]) not in known:
        return None
    return word if found[2].startswith(parsing.OPENING_QUOTES) else f"{found[1]}:{parsing.quoted(found[2])}"


def _of_a_task(words: Sequence[str]) -> str:
    """The last word is never one option. It is the text, or the whole command, as in `post 'p:high fix it'`."""
    options = []
    for word in words[:-1]:
        if not (option := _as_option(word, tasks.OPTIONS)):
            break
        options.append(option)
    return " ".join([*options, *words[len(options) :]])


def _of_a_schedule(words: Sequence[str]) -> str:
    """Options stand before or after the time. What follows them is a task's text, or `/run` and its arguments."""
    typed = list(words)
    for position, word in enumerate(words[:-1]):
        name, arguments = parsing.split_command(word) or ("", "")
        starts_a_runbook = parsing.ALIASES.get(name, name) == "run" and not arguments
        option = _as_option(word, schedules.OPTIONS)
        if (starts_a_runbook or option) and _has_text(" ".join(typed[:position])):
            break
        if starts_a_runbook:
            return " ".join([*typed[:position], word, command_text("run", words[position + 1 :])])
        typed[position] = option or word
    return " ".join(typed)


def _has_text(start_of_schedule: str) -> bool:
    try:
        return bool(schedules.parse_schedule(start_of_schedule)[1])
    except Refused:  # The time is still to come.
        return False
