"""A Messages API that parks each request until a reply is typed in, to show what a prompt leaves a model to guess.

    python -m scripts.parked_model serve FOLDER     # prints the [model] table to put in a config
    python -m scripts.parked_model next FOLDER      # waits for a request, and prints what is new in it
    python -m scripts.parked_model reply FOLDER N   # reads the reply to request N from standard input

A reply is the model's text. Each line `CALL name {"argument": "value"}` in it is a tool call.
"""

import asyncio
import itertools
import json
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.standins.caching import Cache, unmarked
from tests.standins.model import Call, ModelStandIn, Request, Stop, blocks_of

CALL = re.compile(r"^CALL (\S+) +(\{.*\})\s*$", re.MULTILINE)
LOOK_SECONDS, WAIT_SECONDS = 0.1, 30


def parse(reply: str) -> Stop:
    calls = [Call(name, **json.loads(arguments)) for name, arguments in CALL.findall(reply)]
    return Stop("tool_use" if calls else "end_turn", CALL.sub("", reply).strip(), calls)


def _lines(blocks: list[dict[str, Any]]) -> Iterator[str]:
    for block in blocks:
        if block["type"] == "tool_result":
            yield "[tool result, an error]" if block.get("is_error") else "[tool result]"
            yield from _lines(blocks_of(block))
        elif block["type"] == "tool_use":
            yield f"CALL {block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
        elif block["type"] != "thinking":
            yield block.get("text") or f"[{block['type']}]"


class Parking:
    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count(1)
        self._first_seen_in: dict[int, int] = {}

    def _describe(self, request: Request, number: int) -> Iterator[str]:
        """The parts that an earlier request began with too are only referred to."""
        tools = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in request.body.get("tools", []))
        parts = [("system", request.system), ("tools", tools)]
        parts += [(message["role"], "\n".join(_lines(unmarked(blocks_of(message))))) for message in request.messages]
        so_far = 0
        for role, text in parts:
            first = self._first_seen_in.setdefault(so_far := hash((so_far, text)), number)
            yield f"===== {role}\n{text}" if first == number else f"===== {role}: as in request {first}"

    async def __call__(self, request: Request) -> Stop:
        number = next(self._numbers)
        (draft := self._folder / "draft").write_text("\n".join(self._describe(request, number)), encoding="utf-8")
        draft.rename(self._folder / f"{number}.request")
        while not (reply := self._folder / f"{number}.reply").exists():
            await asyncio.sleep(LOOK_SECONDS)
        return parse(reply.read_text(encoding="utf-8"))


async def serve(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.glob("*.request")):
        sys.exit(f"{folder} holds an earlier run's requests. Name a new folder.")
    async with ModelStandIn() as model:
        model.everything, model.cache = Parking(folder), Cache()
        table = model.settings() | {"timeout_seconds": 3000}
        print("[model]", *(f"{key} = {json.dumps(value)}" for key, value in table.items()), sep="\n", flush=True)
        await asyncio.Future()


def show_next(folder: Path) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        if waiting := [int(path.stem) for path in folder.glob("*.request") if not path.with_suffix(".reply").exists()]:
            return print(f"Request {min(waiting)}", (folder / f"{min(waiting)}.request").read_text("utf-8"), sep="\n")
        time.sleep(LOOK_SECONDS)
    return print("No request is waiting.")


def main() -> None:
    match sys.argv[1:]:
        case ["serve", folder]:
            asyncio.run(serve(Path(folder)))
        case ["next", folder]:
            show_next(Path(folder))
        case ["reply", folder, number]:
            parse(text := sys.stdin.read())  # A mistake is reported here, and not to the service.
            (draft := Path(folder, f"{number}.draft")).write_text(text, encoding="utf-8")
            draft.rename(draft.with_suffix(".reply"))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
