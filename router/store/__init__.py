"""SQLite and PostgreSQL behind one interface, with migrations and named leases."""

from router.store.codec import Json, RowReader, dump, load
from router.store.database import Database, Reader, Tx
from router.store.driver import Row
from router.store.ids import is_id
from router.store.signals import retry_on_store_error

__all__ = ["Database", "Json", "Reader", "Row", "RowReader", "Tx", "dump", "is_id", "load", "retry_on_store_error"]
