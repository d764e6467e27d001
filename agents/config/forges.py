"""The keys of `[repos.NAME]` that say where it is hosted."""

import re
from typing import Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import Field, model_validator

from router.config.settings import Secret, Table

ForgeKind = Literal["github", "gitlab", "gitea"]
PUBLIC_HOSTS: dict[str, ForgeKind] = {
    "github.com": "github",
    "ssh.github.com": "github",
    "gitlab.com": "gitlab",
    "codeberg.org": "gitea",
    "gitea.com": "gitea",
}
API_PATHS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
SCP_STYLE = re.compile(r"([^/:]+):(?!//)/?(.*)")


def split_remote(url: str) -> SplitResult:
    """Like `urlsplit`, but it also reads `git@example.com:team/api.git`."""
    short = SCP_STYLE.fullmatch(url)
    try:
        return urlsplit(f"ssh://{short[1]}/{short[2]}" if short else url)
    except ValueError:
        return urlsplit("")  # Git takes forms that are not URLs, and explains those that it cannot use.


def known_forge(url: str) -> ForgeKind | None:
    host = split_remote(url).hostname or ""
    return "github" if host.endswith(".ghe.com") else PUBLIC_HOSTS.get(host)


class ForgeSettings(Table):
    url: str = Field(min_length=1, description="What to clone: an HTTPS or SSH address, or an absolute path.")
    token: Secret | None = Field(None, description="An access token for HTTPS and the forge. Teammates never see it.")
    username: str = Field("x-access-token", description="The user name that goes with the token.")
    forge: Literal["github", "gitlab", "gitea", "none"] | None = Field(
        None, description='Where its pull requests are; Forgejo is `"gitea"`. Unset: known for the public hosts.'
    )
    api_url: str = Field(
        "", description="The root of the forge's API, such as `https://git.example.com/api/v1`. Unset: from `url`."
    )
    app_id: str = Field("", description="A GitHub App's client id or app id, in place of `token`.")
    app_key: Secret | None = Field(None, description="That App's private key, in PEM form.")
    webhook_secret: Secret | None = Field(None, description="Lets the forge's webhooks shorten the wait for news.")

    @property
    def forge_kind(self) -> ForgeKind | None:
        """None for a plain remote, which a public host also is when there is nothing to sign in with."""
        if self.forge == "none" or not (self.token or self.app_key):
            return None
        return self.forge or known_forge(self.url)

    @property
    def api_root(self) -> str:
        if self.api_url:
            return self.api_url.rstrip("/")
        remote = split_remote(self.url)
        host = (remote.hostname or "").removeprefix("ssh.")
        if known_forge(self.url) == "github":
            return f"https://api.{host}"
        origin = f"{remote.scheme}://{remote.netloc}" if remote.scheme in ("http", "https") else f"https://{host}"
        # Gitea may be served from a folder. On GitLab, the same path would be a group.
        folder = remote.path.rstrip("/").rsplit("/", 2)[0] if self.forge_kind == "gitea" else ""
        return origin + folder + API_PATHS[self.forge_kind or "github"]

    @property
    def project(self) -> str:
        """The repository's name on the forge, such as `team/api`."""
        path = split_remote(self.url).path.rstrip("/").removesuffix(".git")
        if self.forge_kind == "gitlab":
            folder = urlsplit(self.api_root).path.removesuffix(API_PATHS["gitlab"])
            return path.removeprefix(f"{folder}/").strip("/")
        return "/".join(path.strip("/").split("/")[-2:])

    @model_validator(mode="after")
    def _check_forge(self) -> Self:
        if bool(self.app_id) != bool(self.app_key):
            raise ValueError("a GitHub App needs both `app_id` and `app_key`")
        if self.app_key and self.token:
            raise ValueError("set either `token`, or `app_id` and `app_key`")
        if self.app_key and self.forge_kind != "github":
            raise ValueError('`app_id` and `app_key` are for GitHub; on your own server, set `forge = "github"`')
        if self.api_url and not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", self.api_url):
            raise ValueError("write `api_url` like https://git.example.com/api/v1, with no credentials")
        if not self.forge_kind:
            if self.forge != "none" and (self.forge or self.api_url or self.webhook_secret):
                raise ValueError(
                    "a forge needs a `token`" if not self.token else 'set `forge` to "github", "gitlab" or "gitea"'
                )
        elif not split_remote(self.url).hostname or "/" not in self.project:
            raise ValueError("with a forge, write `url` like https://git.example.com/team/api.git")
        elif self.token and not re.fullmatch(r"[!-~]+", self.token.get_secret_value()):
            raise ValueError("a forge's `token` has no spaces or unusual characters; copy it again")
        return self
