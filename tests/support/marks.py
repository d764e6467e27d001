"""Marks that widen a test, and the rule for missing programs."""

import os

import pytest

on_both_stores = pytest.mark.parametrize("store", ["sqlite", "postgres"])
on_every_platform = pytest.mark.parametrize("platform", ["slack", "telegram", "discord"])


def need(found, name):
    """A test may skip for a missing program on someone's machine, but never in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
