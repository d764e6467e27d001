"""An MCP server's tools, in a form that the model API accepts. One bad definition would fail every call."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from router.failures import Refused

MAX_NAME = 64
MAX_DEPTH = 32
PROPERTY_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
CHOICES = ("allOf", "anyOf", "oneOf")
SCHEMA_LISTS = {*CHOICES, "prefixItems"}
SCHEMA_MAPS = {"$defs", "definitions", "dependentSchemas", "patternProperties", "properties"}
SCHEMAS = {"additionalProperties", "contains", "else", "if", "items", "not", "propertyNames", "then"}
NUMBERS = {"exclusiveMaximum", "exclusiveMinimum", "maximum", "minimum", "multipleOf"} | {
    end + what for end in ("min", "max") for what in ("Items", "Length", "Properties")
}
VALUE_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(NUMBERS, (int, float)),
    **dict.fromkeys(("$ref", "description", "format", "pattern", "title"), (str,)),
    **dict.fromkeys(("enum", "examples", "required"), (list,)),
    "type": (str, list),
    "uniqueItems": (bool,),
}


@dataclass(frozen=True, slots=True)
class McpTool:
    server: str
    name: str
    """The name that the server uses."""
    full_name: str
    """The name that the model uses."""
    description: str
    schema: dict[str, Any]


def full_name(server: str, tool: str, servers: Collection[str]) -> str:
    """The tool's name for the model. It ignores the other tools, so a stored name never changes its meaning."""
    name = f"mcp_{server}_{tool}"
    valid = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    ambiguous = any(len(other) > len(server) and name.startswith(f"mcp_{other}_") for other in servers)
    if valid == name and len(name) <= MAX_NAME and not ambiguous:
        return name
    return f"{valid[: MAX_NAME - 9]}_{hashlib.sha256(ascii((server, tool)).encode()).hexdigest()[:8]}"


def input_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Standard keywords only, and a plain object at the top. The server still checks the arguments itself."""
    top = _standard_keywords(schema, 0)
    properties = top.get("properties", {})
    for choice in CHOICES:
        for branch in top.pop(choice, ()):
            if isinstance(branch, dict):
                properties = branch.get("properties", {}) | properties
    invalid = [key for key in properties if not PROPERTY_KEY.fullmatch(key)]
    if needed := [key for key in invalid if key in top.get("required", ())]:
        raise Refused(f"it needs an argument named {needed[0]!r}, and the model's API refuses such a name")
    properties = {key: value for key, value in properties.items() if key not in invalid}
    return {**top, "type": "object", "properties": properties}


def _standard_keywords(schema: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise Refused(f"its schema is nested more than {MAX_DEPTH} deep")
    if not isinstance(schema, dict):
        return schema if isinstance(schema, bool) else {}
    kept: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in SCHEMAS:
            kept[keyword] = _standard_keywords(value, depth + 1)
        elif keyword in SCHEMA_LISTS and isinstance(value, list) and value:
            kept[keyword] = [_standard_keywords(item, depth + 1) for item in value]
        elif keyword in SCHEMA_MAPS and isinstance(value, dict):
            kept[keyword] = {name: _standard_keywords(item, depth + 1) for name, item in value.items()}
        elif keyword in ("const", "default") or type(value) in VALUE_TYPES.get(keyword, ()):
            kept[keyword] = value
    return kept
