"""What an MCP tool returned, as text and pictures for the model."""

import base64
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from router.messages import File
from router.text.redaction import redact_output

if TYPE_CHECKING:
    from mcp.types import CallToolResult

MAX_PICTURES = 5


@dataclass(frozen=True, slots=True)
class McpResult:
    text: str
    is_error: bool = False
    pictures: tuple[File, ...] = ()


def result_of(result: "CallToolResult", secrets: Collection[str]) -> McpResult:
    parts: list[str] = []
    pictures: list[File] = []
    for block in result.content:
        content: Any = getattr(block, "resource", block)
        if hasattr(content, "text"):
            parts.append(content.text)
        elif block.type == "resource_link":
            parts.append(f"[{block.name}: {block.uri}]")
        # The API takes only text in the result of a call that failed.
        elif len(pictures) < MAX_PICTURES and not result.is_error and (picture := _picture(content, len(pictures) + 1)):
            pictures.append(picture)
            parts.append(f"[{picture.name} follows.]")
        else:
            parts.append(f"[Content of type {content.mime_type} is not shown.]")
    if (data := result.structured_content) is not None and not _is_repeated(data, parts, result):
        parts.append(json.dumps(data, ensure_ascii=False))
    return McpResult(redact_output("\n".join(parts), secrets), result.is_error, tuple(pictures))


def _picture(content: Any, number: int) -> File | None:
    if (content.mime_type or "").startswith("image/"):
        with suppress(ValueError):
            data = base64.b64decode(content.blob if hasattr(content, "blob") else content.data)
            return File(f"Picture {number}", content.mime_type, data)
    return None


def _is_repeated(data: Any, texts: list[str], result: "CallToolResult") -> bool:
    """Servers should repeat their data as text. Their SDKs wrap anything but an object as `{"result": ...}`."""
    parsed = list(map(_parsed, texts))
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    unwrapped = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    return any(form in (texts, parsed, blocks) or form in texts or form in parsed for form in (data, unwrapped))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
