"""Telling an agent the facts of its work: all of them when a transcript begins, and later only those that change.

Facts are tagged blocks. The opening tag, such as `<crewline about="notes">`, names a block, and a later block with the
same tag replaces it. So the transcript itself records what the agent has been told.
"""

import hashlib
import re

from agents.model.transcript import Transcript, text_block
from agents.tools import chat, notes, reach, repository_facts
from agents.tools.tool import Caller
from router.store import Json, Reader, load
from router.text import redact, tag

SOURCES = (chat.facts, notes.facts, reach.facts, repository_facts.facts)
"""Each family of tools says what it can reach."""
FIRST = "The facts of your work follow."
CHANGED = "The facts have changed. Each block below replaces the earlier one with the same tag. The others still hold."
WITHDRAWN = "This no longer applies."

HEADING = '<crewline facts="'
VERSION = re.compile(r'<crewline facts=\\"(\w+)')
"""The heading's digest of all the facts, as it appears in a transcript's JSON."""
BLOCK = re.compile(r"^(<(crewline|untrusted)[^>]*>)\n.*?\n</\2>", re.DOTALL | re.MULTILINE)


async def if_changed(caller: Caller, db: Reader, transcript: Transcript, situation: list[str]) -> list[Json]:
    facts = "\n".join([*situation, *[text for source in SOURCES if (text := await source(caller, db))]])
    return untold(facts, transcript)


def untold(facts: str, transcript: Transcript) -> list[Json]:
    """A message with those of the facts that the transcript lacks, if there are any."""
    version = hashlib.sha256(facts.encode(errors="replace")).hexdigest()[:8]
    inputs = (step.content for step in reversed(transcript.steps) if step.kind == "input")
    last = next(filter(None, map(VERSION.search, inputs)), None)
    if last and last[1] == version:
        return []
    heading, news = (CHANGED, _changes(_told(transcript), _blocks(redact(facts)))) if last else (FIRST, facts)
    return [text_block(f"{tag('crewline', heading, facts=version)}\n{news}")] if news else []


def _blocks(text: str) -> dict[str, str]:
    """By opening tag. Blocks that share one count as a single block."""
    blocks: dict[str, str] = {}
    for found in BLOCK.finditer(text):
        if not found[1].startswith(HEADING):
            blocks[found[1]] = f"{blocks.get(found[1], '')}\n{found[0]}".lstrip()
    return blocks


def _told(transcript: Transcript) -> dict[str, str]:
    told: dict[str, str] = {}
    for step in transcript.steps:
        for block in load(step.content) if step.kind == "input" and VERSION.search(step.content) else ():
            if block.get("text", "").startswith(HEADING):
                told |= _blocks(block["text"])
    return told


def _changes(told: dict[str, str], current: dict[str, str]) -> str:
    withdrawn = {
        opening: f"{opening}\n{WITHDRAWN}\n{block.splitlines()[-1]}"
        for opening, block in told.items()
        if opening not in current
    }
    return "\n".join(block for opening, block in (current | withdrawn).items() if block != told.get(opening))
