"""Fitting a request to a route that cannot take all of it. The stored transcript stays whole."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from agents.config.model import ModelSettings
from agents.model import web_search
from agents.model.errors import Content, Overflow
from agents.model.prices import Usage
from agents.model.transcript import THINKING
from router.store import Json
from router.text import tag

MEDIA: dict[str, tuple[Content, str]] = {"image": ("pictures", "A picture"), "document": ("pdfs", "A PDF")}
LEFT_OUT = "[{} was left out, because this model cannot take one. If it matters, say that you could not see it.]"
WORD = re.compile(r"[^\W_]+")
SMALLEST_CONTEXT = 1000


def fitted(fields: Json, settings: ModelSettings, without: Collection[Content]) -> Json:
    tools, messages = fields.get("tools", ()), fields["messages"]
    if searches := bool(tools) and tools[-1]["name"] == web_search.NAME:
        own = [] if "search" in without else [web_search.definition(settings)]
        fields, messages = fields | {"tools": [*tools[:-1], *own]}, list(_without_dropped_searches(messages))
    if tools and settings.may_be_local:
        fields = fields | {"tools": _without_size_limits(fields["tools"])}
    if searches or without:
        fitted_messages = (message | {"content": _fit(message["content"], without)} for message in messages)
        fields = fields | {"messages": list(fitted_messages)}
    return fields


def _without_size_limits(value: Any) -> Any:
    """llama.cpp turns the tools' schemas into a grammar, which a large limit breaks. Each tool checks its own."""
    if isinstance(value, dict):
        limits = [key for key in ("maxLength", "maxItems") if isinstance(value.get(key), int)]
        return {key: _without_size_limits(inner) for key, inner in value.items() if key not in limits}
    return list(map(_without_size_limits, value)) if isinstance(value, list) else value


def _fit(content: list[Json] | str, without: Collection[Content]) -> list[Json] | str:
    if isinstance(content, str):
        return content
    blocks = [each for block in content if (each := _block(block, without))]
    if "thinking" in without:  # A blank text is there only to keep a thought in its place.
        blocks = [block for block in blocks if not block.get("text", "").isspace()]
    return blocks or [_text("(nothing)")]


def _block(block: Json, without: Collection[Content]) -> Json | None:
    kind = block["type"]
    if kind == "tool_result":
        return block | {"content": _fit(block["content"], without)}
    if kind in MEDIA and MEDIA[kind][0] in without:
        return _text(LEFT_OUT.format(MEDIA[kind][1]))
    if kind in THINKING and "thinking" in without:
        return None
    if "search" not in without:
        return block
    if kind == "web_search_tool_result":
        pages = block["content"] if isinstance(block["content"], list) else []
        found = "\n".join(f"{page['title']}: {page['url']}" for page in pages)
        return _text(tag("untrusted", found, source="an earlier web search"))
    return None if kind == "server_tool_use" else {key: value for key, value in block.items() if key != "citations"}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _without_dropped_searches(messages: list[Json]) -> Iterator[Json]:
    """A search that has yet to run may be followed only by tool results. If anything else came, it is forgotten."""
    for message, following in zip(messages, [*messages[1:], {"content": []}], strict=True):
        if message["role"] == "assistant" and any(block["type"] != "tool_result" for block in following["content"]):
            run = {block.get("tool_use_id") for block in message["content"]}
            kept = [block for block in message["content"] if block["type"] != "server_tool_use" or block["id"] in run]
            message = message | {"content": kept}
        yield message


def cut_prompt(fields: Json, usage: Usage) -> Overflow | None:
    """Ollama cuts a prompt to fit, and says nothing. But it counts what it read.

    A word is at least one token. A slighter cut shows as a count of exactly the context's size, a power of two.
    """
    read, words = usage.total - usage.output_tokens, _words(fields)
    if read < SMALLEST_CONTEXT or (read >= words * 0.9 and read.bit_count() > 1):
        return None
    fix = "Give the server a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), and set context_tokens to match."
    return Overflow(f"the server cut a prompt to {read:,} tokens. {fix}")


def _words(value: Any) -> int:
    """Only what every server puts in the prompt is counted."""
    if isinstance(value, dict):
        return sum(_words(value.get(key)) for key in ("system", "tools", "description", "messages", "content", "text"))
    if isinstance(value, list):
        return sum(map(_words, value))
    return len(WORD.findall(value)) if isinstance(value, str) else 0
