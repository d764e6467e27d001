"""The `[connections.NAME]` tables."""

import base64
import re
from contextlib import suppress
from functools import cached_property
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from agents.config import paths
from agents.config.hosts import DEFAULT_PORTS, Host
from agents.config.secret_values import SHORTEST_MASKED, secrets_among
from router.config.settings import SPACES, LocalPath, RoleName, Secret, Spaces, Table, Words
from router.text.redaction import is_distinctive

READ = re.compile(r"(GET|HEAD|OPTIONS|POST|PUT) (/[^\s?#]*)")
DESCRIPTIVE_HEADER = re.compile(r"accept.*|content-type|user-agent|.*-(?:version|id|orgid)", re.IGNORECASE)
OUR_HEADERS = ("host", "content-length", "transfer-encoding", "connection")


class ConnectionSettings(Table):
    description: str = Field("", description="What it is, and which paths are useful. Agents are told this.")
    url: str = Field(description="The service's origin, and the path that every request must lie under.")
    headers: dict[str, Secret] = Field({}, description="Added to each request, such as `Authorization`.")
    ca_file: LocalPath | None = Field(None, description="The authority of its certificate. Unset: the system's.")
    read: Words = Field(
        (), description='Requests that only read, beside GET and HEAD: `"POST /api/v1/query"`. `*` is one segment.'
    )
    exclude: Words = Field((), description="Paths that no request may lie under, such as those that give out tokens.")
    probe: str = Field("", description="A path that `doctor` asks for, to try the credential. Unset: that of `url`.")
    role: RoleName = Field("member", description='The least role that may use it. `"viewer"` opens it to alerts.')
    policy: str = Field(
        "", description="The `[approvals.NAME]` for its writes. Unset: that of `call_api`, or an admin."
    )
    spaces: Spaces | None = Field(None, description=SPACES)

    @cached_property
    def scheme(self) -> str:
        return urlsplit(self.url).scheme

    @cached_property
    def host(self) -> Host:
        name, port = Host.parse(urlsplit(self.url).netloc)
        return Host(name, port or DEFAULT_PORTS[self.scheme])

    @cached_property
    def prefix(self) -> tuple[str, ...]:
        return paths.prefix_of(urlsplit(self.url).path)

    @property
    def header_values(self) -> dict[str, str]:
        return {name: value.get_secret_value() for name, value in self.headers.items()}

    @cached_property
    def secrets(self) -> list[str]:
        """The headers that are credentials. One such as `Accept` is not, so masking it would garble the answers."""
        values = self.header_values
        found = list(secrets_among(values))
        for name, value in values.items():
            scheme, _, rest = value.partition(" ")
            if name.lower() == "authorization" and rest:
                found += [rest, *(_basic_credentials(rest) if scheme.lower() == "basic" else ())]
            elif is_distinctive(value) and not DESCRIPTIVE_HEADER.fullmatch(name):
                found.append(value)
        return found

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise ValueError("write it as https://metrics.example.com/api, with no query. Credentials go in `headers`")
        return url

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        Host.parse(urlsplit(self.url).netloc)
        for entry in self.read:
            if not READ.fullmatch(entry):
                raise ValueError(f'in `read`, write a method and a path, as in "POST /api/v1/query", not {entry!r}')
        named = (urlsplit(self.url).path, self.probe.partition("?")[0], *(entry.split()[1] for entry in self.read))
        for path in (*filter(None, named), *self.exclude):
            if not paths.starts_with(paths.segments(path), self.prefix):
                raise ValueError(f"{path} is not under `url`. Paths start at the origin, so include the prefix")
        for name, value in self.header_values.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or name.lower() in OUR_HEADERS or not value.isprintable():
                raise ValueError(f"the header {name!r} cannot be set, or its value holds a control character")
        if any(len(secret) < SHORTEST_MASKED for secret in self.secrets):
            raise ValueError(f"a secret in `headers` has under {SHORTEST_MASKED} characters, so it cannot be hidden")
        return self


def _basic_credentials(encoded: str) -> list[str]:
    """A server can echo these decoded. Either half can be the key."""
    with suppress(ValueError):
        pair = base64.b64decode(encoded).decode()
        user, _, password = pair.partition(":")
        return [pair, *filter(is_distinctive, [password if len(password) >= SHORTEST_MASKED else user])]
    return []
