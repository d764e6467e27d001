"""Checking calls and answers against the forges' API descriptions, if `CREWLINE_FORGE_SPECS` names a folder with them.

- `github-openapi.json` is `api.github.com.json` of the npm package `@octokit/openapi` 24.
- `github-webhooks.json` maps each event's name to its bodies in `@octokit/webhooks-examples` 7.6.
- `gitlab-routes.json` maps each `METHOD path` to the names that it `takes` and `gives`, as in `@gitbeaker/core` 43.
"""

import functools
import json
import os
from pathlib import Path

SPECS = Path(folder) if (folder := os.environ.get("CREWLINE_FORGE_SPECS")) else None


@functools.cache
def spec(name):
    return json.loads((SPECS / name).read_text())


def resolved(value):
    while "$ref" in value:
        *_, kind, name = value["$ref"].split("/")
        value = spec("github-openapi.json")["components"][kind][name]
    return value


def check_github(method, path, call, status, answer):
    """An answer may leave out fields, but each one that it has must be described, with its type."""
    if not SPECS:
        return
    operation = spec("github-openapi.json")["paths"][path][method.lower()]
    queries = {each["name"]: each["schema"] for each in map(resolved, operation.get("parameters", ()))}
    for name, value in call.query.items():
        if name not in queries or value not in queries[name].get("enum", [value]):
            yield f"{path} takes no {name}={value}"
    if "requestBody" in operation:
        yield from _faults(operation["requestBody"]["content"]["application/json"]["schema"], call.body, path, True)
    if str(status) not in operation["responses"]:
        yield f"{path} never answers {status}"
    elif answer is not None:
        content = resolved(operation["responses"][str(status)])["content"]["application/json"]
        yield from _faults(content["schema"], answer, path, False)


TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}


def _faults(schema, value, where, complete):
    schema = resolved(schema)
    if value is None:
        yield from () if schema.get("nullable") else [f"{where} cannot be null"]
    elif parts := schema.get("allOf"):
        fields = {name: field for part in map(resolved, parts) for name, field in part.get("properties", {}).items()}
        yield from _faults(resolved(parts[0]) | {"properties": fields}, value, where, complete)
    elif choices := schema.get("oneOf") or schema.get("anyOf"):
        yield from min((list(_faults(choice, value, where, complete)) for choice in choices), key=len)
    elif not isinstance(value, TYPES[schema.get("type", "object")]) or value not in schema.get("enum", [value]):
        yield f"{where} cannot be {value!r}"
    elif isinstance(value, list):
        for item in value:
            yield from _faults(schema["items"], item, where, complete)
    elif isinstance(value, dict):
        yield from (f"{where} needs {name}" for name in schema.get("required", ()) if complete and name not in value)
        for name, inner in value.items():
            if name in schema["properties"]:
                yield from _faults(schema["properties"][name], inner, f"{where}.{name}", complete)
            else:
                yield f"{where} has no {name}"


def check_gitlab(method, path, call, answer):
    """This description has the routes, and the names at the top of requests and of most answers."""
    if SPECS:
        described = spec("gitlab-routes.json")[f"{method} {path}"]
        yield from (f"{path} takes no {name}" for name in {*call.query, *call.body} - set(described["takes"]))
        if described["gives"]:
            names = {name for item in (answer if isinstance(answer, list) else [answer or {}]) for name in item}
            yield from (f"{path} gives no {name}" for name in names - set(described["gives"]))
