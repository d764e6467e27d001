"""Values as the JSON in which they are stored."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from router.store.driver import Row

T = TypeVar("T")
Json = dict[str, Any]
load = orjson.loads
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def dump(value: Any) -> str:
    return orjson.dumps(value, default=BaseModel.model_dump).decode()


def dump_briefly(value: object) -> str:
    """A dataclass without the fields that have their defaults."""
    return _adapter(type(value)).dump_json(value, exclude_defaults=True).decode()


def parse(kind: type[T], stored: str) -> T:
    """Raises `ValueError` unless it is exactly such a value."""
    value: T = _adapter(kind).validate_json(stored, extra="forbid")
    return value


class RowReader:
    """Reads a row's JSON columns, and never fails: one damaged row must not stop the query that met it.

    A row with `damage` can be listed. Whoever would act on it must set it aside instead.
    """

    def __init__(self, row: Row) -> None:
        self.columns: dict[str, Any] = dict(zip(row.keys(), row, strict=True))
        self.damage = ""

    def read(self, column: str, kind: type[T], fallback: Callable[[], T], ignored: Collection[str] = ()) -> T:
        """Unknown keys count as damage, unless they are `ignored`."""
        try:
            return parse(kind, self.columns[column])
        except ValidationError as error:
            faults = [
                f for f in error.errors() if f["type"] != "unexpected_keyword_argument" or f["loc"][0] not in ignored
            ]
        for fault in faults[:1]:
            self.damage = f"its stored {'.'.join(map(str, (column, *fault['loc'])))} cannot be read ({fault['msg']})"
        with suppress(ValidationError):
            known_part: T = _adapter(kind).validate_json(self.columns[column], extra="ignore")
            return known_part
        return fallback()
