"""Error handling that the adapters share."""

from collections.abc import Iterator
from contextlib import contextmanager

from router.platforms.protocol import NotSent, UnknownOutcome


@contextmanager
def unwrap_exception_group() -> Iterator[None]:
    """Raise a task group's first error by itself, so that the router can act on its type and show its text."""
    try:
        yield
    except ExceptionGroup as group:
        first: Exception = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__


@contextmanager
def before_sending() -> Iterator[None]:
    """Wrap the calls that prepare a send. Even if one has an unknown outcome, the message itself was not sent."""
    try:
        yield
    except UnknownOutcome as error:
        raise NotSent(str(error)) from None
