"""The `[repos.NAME]` tables."""

from typing import Self

from pydantic import Field, model_validator

from agents.config.forges import ForgeSettings
from router.config.settings import SPACES, LocalPath, Spaces, VariableName, Words


class RepoSettings(ForgeSettings):
    branch: str = Field("", description="The branch that work starts from. Empty: the repository's default.")
    ssh_key: LocalPath | None = Field(None, description="A private key file for SSH. Teammates never see it.")
    toolchain: tuple[LocalPath, ...] = Field(
        (), description="Folders that the sandbox may read. Their `bin` folders are put on `PATH`."
    )
    env: dict[VariableName, str] = Field({}, description="Variables for commands. Teammates can read them.")
    setup: str = Field("", description="A command that prepares a new checkout, run in the sandbox.")
    check: str = Field("", description="A command that must pass before the work counts as done.")
    network: bool = Field(False, description="Let commands reach the network, except this host's loopback.")
    spaces: Spaces | None = Field(None, description=SPACES)
    description: str = Field("", description="What it holds. Agents are told this.")
    allow_hosts: Words = Field((), description="Hosts that its commands may read from, beside those in `[sandbox]`.")

    @model_validator(mode="after")
    def _check_url_has_no_credentials(self) -> Self:
        scheme, _, rest = self.url.partition("://")
        if scheme.lower() in ("http", "https") and "@" in rest.partition("/")[0]:
            raise ValueError("take the credentials out of `url`, and set `token` and `username`")
        return self
