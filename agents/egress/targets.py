"""Where a request goes, in the one form that is both judged and sent."""

import re
import string
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from agents.config.connections import ConnectionSettings
from agents.config.hosts import DEFAULT_PORTS, Host
from router.failures import Refused

MAX_URL_CHARACTERS = 8000
URL = re.compile(r"(?P<scheme>https?)://(?P<host>[^/?#]*)(?P<path>[^#]*)(?:#.*)?", re.IGNORECASE | re.DOTALL)
AS_SENT = string.punctuation.replace("#", "")
"""What stays as it is in a request that a client has encoded."""
AS_TYPED = "%/?&=:@!$'()*+,;"
"""What stays as it is in an address that an agent has written."""


def host_of(text: str, scheme: str) -> Host:
    try:
        name, port = Host.parse(text)
    except ValueError as error:
        raise Refused(f"{error}.") from None
    return Host(name, port or DEFAULT_PORTS[scheme])


@dataclass(frozen=True, slots=True)
class Target:
    scheme: str
    host: Host
    """Always with its port."""
    path_and_query: str

    @classmethod
    def parse(cls, url: str, keep: str = AS_TYPED) -> Self:
        if len(url) > MAX_URL_CHARACTERS or not (found := URL.fullmatch(url)):
            raise Refused(f"An address starts with https:// and has at most {MAX_URL_CHARACTERS:,} characters.")
        scheme, rest = found["scheme"].lower(), quote(found["path"].encode(errors="surrogateescape"), safe=keep)
        return cls(scheme, host_of(found["host"], scheme), rest if rest.startswith("/") else f"/{rest}")

    @property
    def path(self) -> str:
        return self.path_and_query.partition("?")[0]

    @property
    def query(self) -> str:
        return self.path_and_query.partition("?")[2]

    @property
    def authority(self) -> str:
        """The host as people write it, without a default port."""
        return str(Host(self.host.name) if self.host.port == DEFAULT_PORTS[self.scheme] else self.host)

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.path_and_query}"


@dataclass(frozen=True, slots=True)
class Route:
    """A target that is allowed, and on what terms."""

    target: Target
    public_only: bool = False
    name: str = ""
    connection: ConnectionSettings | None = None
