"""SQLite and PostgreSQL behind one interface, with migrations and named leases."""

from router.store.codec import Json, RowReader, dump, load
from router.store.database import Database
from router.store.driver import Row
from router.store.ids import is_id
from router.store.reader import Reader
from router.store.signals import retry_on_store_error
from router.store.transaction import Tx

__all__ = ["Database", "Json", "Reader", "Row", "RowReader", "Tx", "dump", "is_id", "load", "retry_on_store_error"]
