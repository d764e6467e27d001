"""Host names, and the patterns that allow them: `host`, `*.host` and `host:port`."""

import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator

from router.config.settings import Words

HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[0-9a-f]*:[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
# The last label starts with a letter, since resolvers read names such as 0x7f.1 as addresses.
NAME = re.compile(r"(?=.{1,253}$)(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9-]{0,62}")
DEFAULT_PORTS = {"https": 443, "http": 80}


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None


class Host(NamedTuple):
    """A valid name or address, in its one spelling."""

    name: str
    port: int | None = None

    @classmethod
    @lru_cache(maxsize=4096)
    def parse(cls, text: str) -> Self:
        found = HOST_AND_PORT.fullmatch(text.lower()) if text.isascii() else None
        name = (found["ipv6"] or found["name"].removesuffix(".")) if found else ""
        address, port = as_address(name), int(found["port"]) if found and found["port"] else None
        if not (address or NAME.fullmatch(name)) or not (port is None or 0 < port < 65536):
            raise ValueError(f"{text[:100]!a} is not a host. Write it as docs.example.com, with no scheme or path")
        return cls(str(address or name), port)

    def __str__(self) -> str:
        return (f"[{self.name}]" if ":" in self.name else self.name) + (f":{self.port}" if self.port else "")


class Pattern(NamedTuple):
    host: Host
    wildcard: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        host, wildcard = Host.parse(text.removeprefix("*.")), text.startswith("*.")
        if wildcard and (as_address(host.name) or "." not in host.name):
            raise ValueError(f"{text} is too wide. A wildcard stands before a domain, as in *.example.com")
        return cls(host, wildcard)

    def matches(self, host: Host, scheme: str) -> bool:
        same_name = host.name.endswith(f".{self.host.name}") if self.wildcard else host.name == self.host.name
        return same_name and host.port == (self.host.port or DEFAULT_PORTS[scheme])

    def __str__(self) -> str:
        return "*." * self.wildcard + str(self.host)


def _normalised(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(str(Pattern.parse(pattern)) for pattern in patterns)


Hosts = Annotated[Words, AfterValidator(_normalised)]
