import sys
import tomllib

from tests.standins.base import until
from tests.support.crew import ROOT
from tests.support.scenes import originals

RECORD = "import json, sys; print(json.dumps(sys.argv[2:]), file=open(sys.argv[1], 'a')); print('recorded')"


def example(name, chat, swaps=None):
    """An example's tables, with only its addresses, ids and paths swapped. The crew brings the platform's own."""
    text = (ROOT / "examples" / f"{name}.toml").read_text()
    for old, new in (swaps or {}).items():
        assert old in text
        text = text.replace(old, str(new))
    tables = tomllib.loads(text.replace("slack:C0OPS", place(chat)))
    del tables["slack"]
    return tables


def place(chat):
    return f"{chat.name}:{chat.room(0)}"


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def recorder(path, *arguments):
    """A command that adds its arguments to a file, as a line of JSON."""
    return [sys.executable, "-c", RECORD, str(path), *arguments]


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def in_thread_of(shown, card):
    return shown.chat == card.chat and card.id in (shown.thread, shown.reply_to)


async def asked(chat, text, button="Approve"):
    """The request that has this text, while it is open."""
    await chat.wait_for(text)
    return (await until(lambda: [s for s in originals(chat) if text in s.text and button in s.buttons]))[-1]


async def sent_file(chat, ending):
    def found():
        return [data for shown in chat.shown for name, data in shown.files.items() if name.endswith(ending)]

    return (await until(found))[-1]
