"""The keys of `[repos.NAME]` that say where it is hosted."""

from pydantic import Field

from router.config.settings import Secret, Table


class ForgeSettings(Table):
    url: str = Field(min_length=1, description="What to clone: an HTTPS or SSH address, or an absolute path.")
    token: Secret | None = Field(None, description="An access token for HTTPS. Teammates never see it.")
