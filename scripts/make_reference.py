"""Write docs/configuration.md and docs/commands.md from the code: `python -m scripts.make_reference`."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.main import get_command

from agents.board.permissions import LEAST_ROLE
from bot.cli.main import ONLY_IN_CHAT, app
from bot.commands.parsing import ALIASES
from bot.commands.table import COMMANDS
from bot.config import loading
from bot.config.schema import Config
from router.config.settings import PlatformAccess

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "<!-- Generated: change the code, then run `python -m scripts.make_reference`. -->"
KINDS = {"bool": "true or false", "int": "integer", "float": "number", "SecretStr": "secret", "Path": "path"}

CONFIGURATION = f"""\
# Configuration

{GENERATED}

All settings are in one TOML file. This one connects a Slack workspace, names an admin and lowers the daily budget:

```toml
[model]
api_key = "env:ANTHROPIC_API_KEY"

[slack]
bot_token = "env:SLACK_BOT_TOKEN"
app_token = "env:SLACK_APP_TOKEN"
admins = ["U0123ABCD"]

[budget]
daily_usd = 20
```

`crewline init` writes a first config for you, and `crewline doctor` checks it. After you edit it, run
`crewline reload` to [apply the change](operations.md#reloading). [config.example.toml](../config.example.toml)
shows the common tables, and this page lists every key.

## Where the file is

crewline reads the first of these that it finds. With no file, it uses the defaults.

1. The file given with `--config FILE`.
2. The file named by the variable `CREWLINE_CONFIG`.
3. `{loading.FILE_NAME}` in the current folder.
4. `crewline/{loading.FILE_NAME}` in your config folder, which is `~/.config` on Linux.

## Writing values

- To keep a secret out of the file, write its whole value as `"env:NAME"`. It then comes from that variable.
- A relative path starts at the folder that holds the config.
- You may put quotes around a number, and leave them off a numeric id. A list of ids or names may be one
  string with commas.
- Where a heading below has `NAME`, choose a name of lower-case letters, digits, `-` and `_`. Use each name once.
- The file must be UTF-8, and at most {loading.MAX_BYTES >> 20} MB.

An unknown key or a bad value stops start-up, with an error that names the file, the key and the fix.

## Variables

If the file leaves one of these keys out or empty, crewline takes it from the environment. Setting a platform's tokens
is enough to switch that platform on.
"""

TYPING = f"""\
# Commands

{GENERATED}

You can ask for most things in plain words, by mentioning the bot or sending it a DM. A command does one exact thing,
and the bot needs no model to understand it.

```
/task p:high Find out why the nightly build is slow
/tasks open mine
/show 12
/help schedule
```

## Typing a command

This manual writes commands as above. How you type one depends on where you are:

| Where | Type |
|---|---|
| Slack | `/task TEXT`, and `/crew COMMAND` for the rest. Threads have no slash commands: write `@crewline !COMMAND` |
| Telegram | `/COMMAND`, or pick it from the menu. In a group with other bots, `/COMMAND@your_bot` |
| Discord | `/COMMAND`, then fill in its options |
| WhatsApp, `crewline chat` | `/COMMAND` |
| Any message to the bot | `!COMMAND` |
| A shell on the host | `crewline COMMAND`, with an admin's rights |

Any other DM or mention goes to [the lead](team.md#the-lead), and a reply in a task's thread
[goes to that task](threads.md).

Put options such as `p:high` before the text. If the text itself starts like an option, put `--` before it. Capitals in
a command's name, curly quotes and a line break after the name are all accepted. To put a double quote inside double
quotes, write it twice. In a shell, the shell's own quoting is enough.

## In chat

Each command is open to the [role](people.md#roles) shown and those above it: viewer, member, admin. Parts in square
brackets are optional, and `N` is the number of a task, request, schedule or note.
"""


def _table(heading: tuple[str, ...], rows: Iterable[Iterable[str]]) -> str:
    lines = [f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in row)} |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]]) + "\n"


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in get_args(annotation):
        yield from _parts(inner)


def _table_in(field: FieldInfo) -> type[BaseModel] | None:
    return next(
        (part for part in _parts(field.annotation) if isinstance(part, type) and issubclass(part, BaseModel)), None
    )


def _kind(field: FieldInfo) -> str:
    kinds = []
    for part in _parts(field.annotation):
        if (origin := get_origin(part)) is Literal:
            return ", ".join(f"`{choice}`" for choice in get_args(part))
        if origin in (dict, tuple, list, re.Pattern):
            return {dict: "table", re.Pattern: "text"}.get(origin, "list")
        if isinstance(part, type) and part.__name__ in ("str", *KINDS):
            kinds.append(KINDS.get(part.__name__, "text"))
    return "text" if "text" in kinds else kinds[0]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "" if field.default_factory or field.default in (None, "", (), {}) else f"`{json.dumps(field.default)}`"


def _keys(fields: dict[str, FieldInfo]) -> str:
    rows = ((f"`{key}`", _kind(field), _default(field), field.description or "") for key, field in fields.items())
    return _table(("Key", "Takes", "Default", "Meaning"), rows)


def _sections(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for key, field in model.model_fields.items():
        if not (table := _table_in(field)):
            continue
        origin, fields = get_origin(field.annotation), table.model_fields
        name = prefix + key + (('."MODEL"' if key == "prices" else ".NAME") if origin is dict else "")
        yield f"## `[[{name}]]`\n" if origin is tuple else f"## `[{name}]`\n"
        if issubclass(table, PlatformAccess):
            yield "It also takes [the keys of every platform](#every-platform).\n"
            fields = {key: field for key, field in fields.items() if key not in PlatformAccess.model_fields}
        yield _keys(fields)
        yield from _sections(table, f"{name}.")


def configuration() -> str:
    variables = ((f"`{name}`", f"`[{table}] {key}`") for name, (table, key) in loading.VARIABLES.items())
    shared = ("## Every platform\n", _keys(PlatformAccess.model_fields))
    return "\n".join([CONFIGURATION, _table(("Variable", "Key"), variables), *_sections(Config), *shared])


def _on_the_command_line() -> Iterator[tuple[str, str, str]]:
    group: Any = get_command(app)
    for name, command in group.commands.items():
        own = [param for param in command.params if param.name not in ("config", "words")]
        if command.hidden or (name in COMMANDS and name != "run" and not own):
            continue
        options = [param for param in own if param.param_type_name == "option"]
        arguments = [param.metavar or "N" for param in own if param not in options]
        described = (f"`{' '.join(filter(None, (o.opts[0], o.metavar)))}` {o.help}" for o in options)
        yield f"`{' '.join(['crewline', name, *arguments])}`", command.help.splitlines()[0], "<br>".join(described)


def commands() -> str:
    in_chat = (
        (
            f"`{command.usage}`",
            command.summary,
            LEAST_ROLE[command.right].name.replace("stranger", "admin, or anyone with the first admin code"),
        )
        for command in COMMANDS.values()
    )
    return "\n".join(
        [
            TYPING,
            _table(("Command", "Does", "Role"), in_chat),
            f"Other names: {', '.join(f'`/{alias}` for `/{name}`' for alias, name in ALIASES.items())}.\n",
            "## On the command line\n",
            f"Every chat command but {', '.join(f'`/{name}`' for name in ONLY_IN_CHAT)} works here too, whether or not "
            "the service is running. `/task` is `crewline post`, and `/run` is `crewline runbook`. "
            "Each command takes `--config FILE`. They need the service's database, and refuse if it is not there: "
            "`crewline run`, `crewline chat` and `crewline restore` make one.\n",
            _table(("Command", "Does", "Options"), _on_the_command_line()),
            "The exit code is 0 for success, 1 for a refusal, a failed task or a failed check, and 2 for a bad config "
            "or bad usage.\n",
        ]
    )


PAGES = {DOCS / "configuration.md": configuration, DOCS / "commands.md": commands}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
