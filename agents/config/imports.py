"""Importing a large library while the service runs."""

import gc
import importlib
import sys


def import_large(name: str) -> None:
    """It takes up to seconds, so call this in a thread.

    The library's objects last as long as the process. Unless they are frozen, each full garbage collection walks them
    all, which stops every thread for a fifth of a second.
    """
    is_new = name not in sys.modules
    importlib.import_module(name)
    if is_new:
        gc.freeze()
