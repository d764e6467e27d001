"""The `[repos.NAME]` tables."""

from typing import Self

from pydantic import Field, model_validator

from agents.config.forges import ForgeSettings
from agents.config.hosts import Hosts
from router.config.settings import SPACES, LocalPath, Spaces, VariableName, Words


class RepoSettings(ForgeSettings):
    branch: str = Field("", description="The branch that work starts from. Empty: the repository's default.")
    ssh_key: LocalPath | None = Field(None, description="A private key file for SSH. Teammates never see it.")
    known_hosts: LocalPath | None = Field(
        None, description="A file with the SSH server's keys. Unset: the service's own `~/.ssh/known_hosts`."
    )
    toolchain: tuple[LocalPath, ...] = Field(
        (), description="Folders that the sandbox may read. Their `bin` folders are put on `PATH`."
    )
    env: dict[VariableName, str] = Field({}, description="Variables for commands. Teammates can read them.")
    setup: str = Field(
        "", description="A command that prepares a checkout, run in the sandbox. Tasks share its result."
    )
    setup_inputs: Words = Field(
        (), description="Globs of more files whose change makes `setup` run again, beside manifests and lock files."
    )
    spare_checkouts: int = Field(
        3, ge=0, description="Prepared copies kept in stock, so that this many tasks can start at once without copying."
    )
    check: str = Field("", description="A command that must pass before the work counts as done.")
    network: bool = Field(False, description="Let commands reach the network, except this host's loopback.")
    spaces: Spaces | None = Field(None, description=SPACES)
    description: str = Field("", description="What it holds. Agents are told this.")
    allow_hosts: Hosts = Field((), description="Hosts that its commands may read from, beside those in `[sandbox]`.")
    commit_email: str = Field("crewline@localhost", description="The address on its commits.")
    approve_updates: bool = Field(
        True, description="False lets a task push to its own open pull request, and reply there, with no approval."
    )
    poll_seconds: float = Field(60, gt=0, description="How often an open pull request is looked at.")
    max_wakes: int = Field(
        10, ge=0, description="How often reviews, CI and conflicts may wake one pull request's task."
    )

    @model_validator(mode="after")
    def _check_url_has_no_credentials(self) -> Self:
        scheme, _, rest = self.url.partition("://")
        if scheme.lower() in ("http", "https") and "@" in rest.partition("/")[0]:
            raise ValueError("take the credentials out of `url`, and set `token` and `username`")
        if any(glob.startswith("/") or ".." in glob.split("/") for glob in self.setup_inputs):
            raise ValueError('write `setup_inputs` from the root of the repository, like "proto/**"')
        return self
