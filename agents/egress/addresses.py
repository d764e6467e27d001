"""Which addresses a name may lead to. A name is resolved once, and only the checked addresses are dialled."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aiohttp import ThreadedResolver
from aiohttp.abc import ResolveResult

from router.failures import Refused

GLOBAL_IPV6, NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
# Some clouds serve their machines' credentials outside the link-local range.
METADATA = tuple(map(ip_network, ("100.100.100.200", "168.63.129.16", "192.0.0.0/24", "fd00:ec2::/32", "fd20:ce::254")))


def _unwrapped(text: str) -> IPv4Address | IPv6Address:
    """An IPv6 address that carries an IPv4 one is judged as that."""
    address = ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    translated = IPv4Address(address.packed[-4:]) if address in NAT64 else None
    return address.ipv4_mapped or address.sixtofour or translated or address


def is_special(text: str) -> bool:
    """No name may lead here, not even one that the operator wrote."""
    address = _unwrapped(text)
    return address.is_link_local or address.is_multicast or any(address in network for network in METADATA)


def is_public(text: str) -> bool:
    address = _unwrapped(text)
    return address.is_global and not is_special(text) and (address.version == 4 or address in GLOBAL_IPV6)


def check(name: str, address: str, public_only: bool) -> None:
    if is_special(address):
        raise Refused(f"{name} leads to a link-local, multicast or metadata address, which no name may.")
    if public_only and not is_public(address):
        raise Refused(f"{name} leads to a private address. Only the operator can allow that, in `allow_hosts`.")


class CheckingResolver(ThreadedResolver):
    def __init__(self, public_only: bool) -> None:
        super().__init__()
        self._public_only = public_only

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        for each in found:
            check(host, each["host"], self._public_only)
        return found
