"""The config tables of the sandbox, repositories and MCP servers."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from agents.config.secret_values import secrets_among, secrets_among_arguments
from router.config.settings import LocalPath, Name, Secret, Table, Words

VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=64)]


class SandboxSettings(Table):
    timeout_seconds: float = Field(600, gt=0, description="The longest that one command may run.")
    memory_mb: int = Field(4096, ge=64, description="The memory that one command may use, with all its processes.")
    max_output_mb: float = Field(16, gt=0, description="A command that prints more is stopped.")
    max_file_mb: int = Field(2048, ge=1, description="The largest file that a command may write.")
    max_processes: int = Field(512, ge=8, description="The processes that one command may have at once.")
    tmp_mb: int = Field(1024, ge=1, description="The size of the sandbox's `/tmp`, which is held in memory.")
    min_free_disk_mb: int = Field(256, ge=0, description="A command that fills the disk beyond this is stopped.")
    allow_unsandboxed: bool = Field(
        False, description="Where no sandbox works, run commands on the host, each behind an approval."
    )


class RepoSettings(Table):
    url: str = Field(min_length=1, description="What to clone: an HTTPS or SSH address, or an absolute path.")
    branch: str = Field("", description="The branch that work starts from. Empty: the repository's default.")
    token: Secret | None = Field(None, description="An access token for HTTPS. Teammates never see it.")
    username: str = Field("x-access-token", description="The user name that goes with the token.")
    ssh_key: LocalPath | None = Field(None, description="A private key file for SSH. Teammates never see it.")
    toolchain: tuple[LocalPath, ...] = Field(
        (), description="Folders that the sandbox may read. Their `bin` folders are put on `PATH`."
    )
    env: dict[VariableName, str] = Field({}, description="Variables for commands. Teammates can read them.")
    setup: str = Field("", description="A command that prepares a new checkout, run in the sandbox.")
    check: str = Field("", description="A command that must pass before the work counts as done.")
    network: bool = Field(False, description="Let commands reach the network, except this host's loopback.")

    @model_validator(mode="after")
    def _check_url_has_no_credentials(self) -> Self:
        scheme, _, rest = self.url.partition("://")
        if scheme.lower() in ("http", "https") and "@" in rest.partition("/")[0]:
            raise ValueError("take the credentials out of `url`, and set `token` and `username`")
        return self


class McpSettings(Table):
    command: str = Field("", description="The program of a stdio server. It runs outside the sandbox.")
    args: tuple[str, ...] = Field((), description="That program's arguments.")
    env: dict[VariableName, Secret] = Field({}, description="That program's variables.")
    url: str = Field("", pattern=r"^(https?://\S+)?$", description="The address of a streamable HTTP server.")
    headers: dict[str, Secret] = Field({}, description="Headers for that address, such as `Authorization`.")
    timeout_seconds: float = Field(60, gt=0, description="The longest that one call may take.")
    read_only: Words = Field((), description='Tools that change nothing, such as `"get_*"`. They need no approval.')
    no_approval: Words = Field((), description="Other tools that need none, except in a viewer's or a webhook's work.")
    no_approval_for: dict[Name, Words] = Field({}, description="The same, for single teammates, by name.")

    @property
    def secrets(self) -> list[str]:
        given = {name: value.get_secret_value() for name, value in (self.env | self.headers).items()}
        return [*secrets_among(given | {"url": self.url}), *secrets_among_arguments(self.args)]

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("set either `command` or `url`")
        if self.url and (self.args or self.env):
            raise ValueError("`args` and `env` go with `command`, not `url`")
        if self.command and self.headers:
            raise ValueError("`headers` go with `url`, not `command`")
        return self
