import pytest


@pytest.fixture
def has_tables():
    """Setting up starts with no database."""
    return False
