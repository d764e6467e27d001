"""Importing less of a library, where the rest would only cost memory and start-up time."""

import importlib
import importlib.util
import sys
from typing import Any


def without(name: str, *unwanted: str) -> None:
    """Import a library as if these optional dependencies of it were not installed."""
    hidden = [other for other in unwanted if other not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module(name)
    finally:
        for other in hidden:
            del sys.modules[other]


def in_part(name: str, *modules: str) -> None:
    """Import a package with only what these modules of it hold. Asking it for any other name loads all of it."""
    spec = importlib.util.find_spec(name) if name not in sys.modules else None
    if spec is None or spec.loader is None:
        return
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader, names = spec.loader, vars(package)
    for module in modules:
        found = vars(importlib.import_module(f"{name}.{module}"))
        names.update((key, value) for key, value in found.items() if key[0].isupper())

    def the_rest(key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        del names["__getattr__"]
        loader.exec_module(package)
        return getattr(package, key)

    names["__getattr__"] = the_rest
