"""The `[mcp.NAME]` tables."""

from typing import Self

from pydantic import Field, model_validator

from agents.config.secret_values import secrets_among, secrets_among_arguments
from router.config.settings import SPACES, Name, Secret, Spaces, Table, VariableName, Words


class McpSettings(Table):
    command: str = Field("", description="The program of a stdio server. It runs outside the sandbox.")
    args: tuple[str, ...] = Field((), description="That program's arguments.")
    env: dict[VariableName, Secret] = Field({}, description="That program's variables.")
    url: str = Field("", pattern=r"^(https?://\S+)?$", description="The address of a streamable HTTP server.")
    headers: dict[str, Secret] = Field({}, description="Headers for that address, such as `Authorization`.")
    mask: tuple[Secret, ...] = Field((), description="Secrets of this server that would pass for ordinary settings.")
    timeout_seconds: float = Field(60, gt=0, description="The longest that one call may take.")
    read_only: Words = Field((), description='Tools that change nothing, such as `"get_*"`. They need no approval.')
    no_approval: Words = Field((), description="Other tools that need none, except in a viewer's or a webhook's work.")
    no_approval_for: dict[Name, Words] = Field({}, description="The same, for single teammates, by name.")
    spaces: Spaces | None = Field(None, description=SPACES)

    @property
    def secrets(self) -> list[str]:
        given = {name: value.get_secret_value() for name, value in (self.env | self.headers).items()}
        listed = [value.get_secret_value() for value in self.mask]
        return [*listed, *secrets_among(given | {"url": self.url}), *secrets_among_arguments(self.args)]

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("set either `command` or `url`")
        if self.url and (self.args or self.env):
            raise ValueError("`args` and `env` go with `command`, not `url`")
        if self.command and self.headers:
            raise ValueError("`headers` go with `url`, not `command`")
        return self
