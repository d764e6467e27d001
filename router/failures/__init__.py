"""The errors that every layer shares, and how long to wait before trying again."""

from router.failures.backoff import Backoff
from router.failures.errors import LeaseLost, Misconfigured, Refused, StoreError, Unavailable
from router.failures.logs import log

__all__ = ["Backoff", "LeaseLost", "Misconfigured", "Refused", "StoreError", "Unavailable", "log"]
