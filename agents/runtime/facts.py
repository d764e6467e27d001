"""Telling an agent what is true of its work, and telling it again when that changes."""

import hashlib
import re

from agents.model.transcript import Transcript, text_block
from agents.tools import chat, notes, reach, repositories
from agents.tools.tool import Caller
from router.store import Json, Reader
from router.text import tag

SOURCES = (chat.facts, notes.facts, reach.facts, repositories.facts)
"""Each family of tools says what it can reach."""
VERSION = re.compile(r'<crewline facts=\\"(\w+)')
"""As it reads in a transcript's JSON."""


async def if_changed(caller: Caller, db: Reader, transcript: Transcript, situation: list[str]) -> list[Json]:
    facts = "\n".join([*situation, *[text for source in SOURCES if (text := await source(caller, db))]])
    version = hashlib.sha256(facts.encode(errors="replace")).hexdigest()[:8]
    inputs = (step.content for step in reversed(transcript.steps) if step.kind == "input")
    told = next(filter(None, map(VERSION.search, inputs)), None)
    if told and told[1] == version:
        return []
    heading = "The facts have changed. These replace all earlier ones." if told else "The facts of your work follow."
    return [text_block(f"{tag('crewline', heading, facts=version)}\n{facts}")]
