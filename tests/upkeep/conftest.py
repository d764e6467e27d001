import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture
def format_1(tmp_path):
    """The address of a database that was caught in mid-work, with every kind of row."""
    with closing(sqlite3.connect(path := tmp_path / "format-1.db")) as connection:
        connection.executescript((Path(__file__).parent / "format-1.sql").read_text(encoding="utf-8"))
    return f"sqlite:///{path}"
