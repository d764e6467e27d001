"""The `[connections.NAME]` tables."""

from pydantic import Field

from router.config.settings import SPACES, Spaces, Table


class ConnectionSettings(Table):
    spaces: Spaces | None = Field(None, description=SPACES)
