"""A cache of limited size, for what adapters learn about people and chats."""

from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")


class LruCache(Generic[T]):
    def __init__(self, size: int = 5000) -> None:
        self._size = size
        self._items: OrderedDict[str, T] = OrderedDict()

    def get(self, key: str) -> T | None:
        if key in self._items:
            self._items.move_to_end(key)
        return self._items.get(key)

    def put(self, key: str, value: T) -> T:
        self._items[key] = value
        if len(self._items) > self._size:
            self._items.popitem(last=False)
        return value
