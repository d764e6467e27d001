"""A model's reply as it is stored, and the answer that it amounts to."""

from collections.abc import Mapping
from itertools import takewhile

from agents.board.notices import says_nothing
from agents.model import web_search
from agents.model.client import text_of
from agents.model.transcript import THINKING, Entry, Transcript, text_block
from agents.tools.tool import Tool
from router.store import Json, dump, load
from router.text import tag

NOTHING_SAID = text_block("(no answer)")
GO_ON = [
    text_block(tag("crewline", "You have sent no answer yet. Go on with the work, and end with your whole answer."))
]


def without_blanks(blocks: list[Json], keep_thinking: bool) -> list[Json]:
    """The API refuses empty text. Before a thinking block it becomes a space, since that must keep its position."""
    blocks = [block for block in blocks if keep_thinking or block["type"] not in THINKING]
    last_thought = max((index for index, block in enumerate(blocks) if block["type"] in THINKING), default=0)
    return [
        block | {"text": " "} if block.get("text") == "" else block
        for index, block in enumerate(blocks)
        if index < last_thought or block["type"] != "text" or block["text"].strip()
    ]


def without_calls(blocks: list[Json]) -> list[Json]:
    """The API refuses a call that has no result, and a message that ends in thinking."""
    blocks = [block for block in blocks if block["type"] != "tool_use"]
    while blocks and (blocks[-1]["type"] in THINKING or blocks[-1].get("text", "").isspace()):
        blocks = blocks[:-1]
    return blocks


def was_asked_to_go_on(transcript: Transcript) -> bool:
    """Whether the model was asked to go on after its last reply."""
    return any(map(_asks_to_go_on, transcript.since_reply()))


def as_answer(words: list[Json], transcript: Transcript, tools: Mapping[str, Tool]) -> list[Json]:
    """A final reply with the sources that were cited on the way to it. Empty if the model has yet to answer."""
    if not text_of(words):
        if not (said := _said_beside_calls(transcript, tools)):
            return []
        words = [*words, text_block(said)]
    searched = max((index for index, block in enumerate(words) if block["type"] == "server_tool_use"), default=0)
    if says_nothing(text_of(words[searched:])):  # Any other words, or sources, would be posted as a report.
        return [block for index, block in enumerate(words) if index >= searched or block["type"] != "text"]
    earlier = [block for blocks in reversed(_replies_to_last_message(transcript)) for block in blocks]
    sources = web_search.sources([*earlier, *words])
    return [*words, text_block(sources)] if sources else words


def _said_beside_calls(transcript: Transcript, tools: Mapping[str, Tool]) -> str:
    """Models often answer beside a last call, such as saving a note, and then have nothing to add."""
    for blocks in _replies_to_last_message(transcript):
        if NOTHING_SAID not in blocks and (said := text_of(blocks)):
            called = [tools.get(block["name"]) for block in blocks if block["type"] == "tool_use"]
            # Words beside a call that finds something out only announce it, so they are a last resort.
            announces = any(tool is None or tool.harmless or tool.name == "bash" for tool in called)
            return said if not announces or was_asked_to_go_on(transcript) else ""
    return ""


def _replies_to_last_message(transcript: Transcript) -> list[list[Json]]:
    """The model's replies since it last had something to answer, the latest first."""
    steps = takewhile(lambda step: not _needs_a_new_answer(step), reversed(transcript.steps))
    return [load(step.content) for step in steps if step.kind in ("reply", "paused")]


def _needs_a_new_answer(step: Entry) -> bool:
    """A message or a failed check does. Other input, such as the note that was just saved, only informs."""
    return step.kind == "check" or (step.kind == "input" and "<channel:" in step.content)


def _asks_to_go_on(step: Entry) -> bool:
    return step.kind == "input" and step.content == dump(GO_ON)
