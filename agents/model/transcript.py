"""An append-only transcript, saved at each step.

It stores its system prompt and tools, because the model's thinking is signed against them and the prompt cache needs an
unchanged prefix. If they change, the thinking from before is no longer sent.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, Self
from weakref import WeakValueDictionary

from agents.model.client import text_of
from router.store import Json, Reader, Row, Tx, dump, load
from router.text import redact

EntryKind = Literal["prompt", "input", "reply", "paused", "started", "result", "check"]
"""`started` marks a tool that may have had an effect. A failed `check` is input that is counted."""
ROLES = {"input": "user", "result": "user", "check": "user", "reply": "assistant", "paused": "assistant"}
BYTES_A_TOKEN = 3
THINKING = ("thinking", "redacted_thinking")
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
CACHE_LOOKS_BACK = 20
"""The blocks before a mark in which the API looks for what it has cached."""
MEDIA_TOKENS = 3000
"""For an image, or one page of a PDF, at the most."""

LOAD = """
    SELECT kind, tokens, content, document_tokens FROM steps WHERE transcript = :name AND generation = :generation
    ORDER BY position
"""
PROMPT = "SELECT body FROM prompts WHERE digest = :digest"
REPLACE = """
    UPDATE steps SET content = :content, tokens = tokens - document_tokens, document_tokens = 0
    WHERE transcript = :name AND generation = :generation AND position = :position
"""


@dataclass(frozen=True)
class Prompt:
    system: str
    tools: Sequence[Json]

    @cached_property
    def body(self) -> str:
        """As it is stored: the system prompt and the tools, each as a line of JSON."""
        # A breakpoint here lets every conversation share the cached tools and system prompt.
        system = [{"type": "text", "text": redact(self.system), **CACHE_MARK}]
        return f"{dump(system)}\n{dump(self.tools)}"

    @cached_property
    def digest(self) -> str:
        _in_use[digest := hashlib.sha256(self.body.encode()).hexdigest()[:32]] = self
        return digest


_in_use = WeakValueDictionary[str, Prompt]()
"""By digest. These need not be read from the database."""


@dataclass(frozen=True)
class Entry:
    kind: EntryKind
    tokens: int
    content: str
    """A JSON list of blocks; for `prompt` a digest, and for `started` the call's id."""
    document_tokens: int = 0


def text_block(text: str) -> Json:
    return {"type": "text", "text": redact(text)}


class Transcript:
    def __init__(self, name: str, generation: int, steps: list[Entry] | None = None, prompt: str = "") -> None:
        self.name, self.generation, self.steps, self._prompt = name, generation, steps or [], prompt

    @classmethod
    async def load(cls, db: Reader, name: str, generation: int) -> Self:
        steps = [Entry(**row) for row in await db.all(LOAD, name=name, generation=generation)]
        digest = next((step.content for step in reversed(steps) if step.kind == "prompt"), "")
        known = _in_use.get(digest)
        return cls(name, generation, steps, known.body if known else digest and await db.value(PROMPT, digest=digest))

    async def begin(self, tx: Tx, prompt: Prompt) -> None:
        await tx.insert_if_new("prompts", digest=prompt.digest, body=prompt.body)
        self._prompt = prompt.body
        await self.mark(tx, "prompt", prompt.digest)

    async def follow(self, tx: Tx, prompt: Prompt) -> None:
        """Go on with this prompt, if the config, the teammate or the release has changed it. No call may be open."""
        if self._prompt != prompt.body:
            await self.begin(tx, prompt)

    async def append(self, tx: Tx, kind: EntryKind, blocks: Sequence[Json], tokens: int = 0) -> None:
        """A PDF's block comes with its number of `pages`, which is counted but not kept."""
        if blocks:
            documents = MEDIA_TOKENS * sum(block.get("pages", 0) for block in _leaves(blocks))
            content = dump(_without_page_counts(blocks) if documents else blocks)
            await self._add(tx, Entry(kind, tokens or _tokens_in(blocks), content, documents))

    async def mark(self, tx: Tx, kind: EntryKind, content: str) -> None:
        await self._add(tx, Entry(kind, 0, content))

    async def _add(self, tx: Tx, step: Entry) -> None:
        key = {"transcript": self.name, "generation": self.generation, "position": len(self.steps)}
        await tx.insert("steps", **key, **vars(step), at=tx.now())
        self.steps.append(step)

    async def drop_unread_documents(self, tx: Tx) -> bool:
        """From the last input, which no model has been sent. Returns whether there were any."""
        if not (self.steps and self.steps[-1].kind == "input" and self.steps[-1].document_tokens):
            return False
        note = text_block("[This PDF was left out, because reading it would have passed a spending cap.]")
        blocks = [note if block["type"] == "document" else block for block in load(self.steps[-1].content)]
        await tx.run(
            REPLACE, name=self.name, generation=self.generation, position=len(self.steps) - 1, content=dump(blocks)
        )
        return True

    def count(self, kind: EntryKind) -> int:
        return sum(step.kind == kind for step in self.steps)

    def has_called(self, tool: str) -> bool:
        blocks = (block for step in self.steps if step.kind == "reply" for block in load(step.content))
        return any(block["type"] == "tool_use" and block["name"] == tool for block in blocks)

    def since_reply(self) -> list[Entry]:
        """The last reply and all after it; or everything, if there is no reply yet."""
        last = next((i for i in range(len(self.steps) - 1, -1, -1) if ROLES.get(self.steps[i].kind) == "assistant"), 0)
        return self.steps[last:]

    def open_calls(self) -> list[tuple[Json, bool]]:
        """The tool calls without a result, each with whether it had been started."""
        tail = self.since_reply()
        if not tail or tail[0].kind != "reply":
            return []
        calls = [block for block in load(tail[0].content) if block["type"] == "tool_use"]
        started = {step.content for step in tail if step.kind == "started"}
        return [(call, call["id"] in started) for call in calls[sum(step.kind == "result" for step in tail) :]]

    @property
    def answer(self) -> str | None:
        """The model's final answer, if that is the last thing said."""
        if not self.steps or self.steps[-1].kind != "reply":
            return None
        blocks = load(self.steps[-1].content)
        return None if any(block["type"] == "tool_use" for block in blocks) else text_of(blocks)

    @property
    def tokens(self) -> int:
        """What the model counted at its last reply, plus an estimate of what has come since."""
        tail = self.since_reply()
        uncounted = len(self._prompt) // BYTES_A_TOKEN if tail and tail[0].kind == "prompt" else 0
        return uncounted + sum(step.tokens for step in tail)

    def request_fields(self) -> dict[str, Any]:
        messages: list[Json] = [
            {"role": role, "content": [block for _, block in blocks]}
            for role, blocks in groupby(self._spoken(), itemgetter(0))
        ]
        # After a turn of many calls, the last request's end is too far back to be found without a mark of its own.
        if len(messages) > 2 and sum(len(message["content"]) for message in messages[-2:]) >= CACHE_LOOKS_BACK:
            messages[-3]["content"][-1] |= CACHE_MARK
        system, tools = _system_and_tools(self._prompt)
        return CACHE_MARK | {"system": system, "messages": messages} | ({"tools": tools} if tools else {})

    def _spoken(self) -> Iterator[tuple[str, Json]]:
        """Each block with its role. Blank text stands only between thoughts, so it goes when they do."""
        prompt_changed_at = max(position for position, step in enumerate(self.steps) if step.kind == "prompt")
        for position, step in enumerate(self.steps):
            for block in load(step.content) if step.kind in ROLES else ():
                if position > prompt_changed_at or not (block["type"] in THINKING or block.get("text", "").isspace()):
                    yield ROLES[step.kind], block


@lru_cache(maxsize=32)
def _system_and_tools(prompt: str) -> list[list[Json]]:
    """Shared by all the calls that have this prompt, so never changed."""
    return list(map(load, prompt.split("\n")))


def _leaves(blocks: Sequence[Json]) -> Iterator[Json]:
    for block in blocks:
        yield from inner if isinstance(inner := block.get("content"), list) else [block]


def _without_page_counts(blocks: Sequence[Json]) -> list[Json]:
    return [
        block | {"content": _without_page_counts(block["content"])}
        if isinstance(block.get("content"), list)
        else {key: value for key, value in block.items() if key != "pages"}
        for block in blocks
    ]


def _tokens_in(blocks: Sequence[Json]) -> int:
    tokens = 0
    for block in _leaves(blocks):
        text = block.get("text") or block.get("content") or ""
        tokens += MEDIA_TOKENS * block.get("pages", 1) if "source" in block else len(text.encode()) // BYTES_A_TOKEN + 5
    return tokens


async def history(db: Reader, name: str, limit: int, offset: int = 0) -> Sequence[Row]:
    """Every stored step of a task or a conversation, across retries and compactions."""
    sql = """
        SELECT generation, kind, at, content FROM steps WHERE transcript = :name AND kind NOT IN ('prompt', 'started')
        ORDER BY generation, position LIMIT :limit OFFSET :offset
    """
    return await db.all(sql, name=name, limit=limit, offset=offset)


async def used_tools(db: Reader, name: str) -> bool:
    return bool(await db.all("SELECT 1 FROM steps WHERE transcript = :name AND kind = 'started' LIMIT 1", name=name))
