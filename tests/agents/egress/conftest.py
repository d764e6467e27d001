import os
import shutil
import socket

import aiohttp
import pytest

from agents.egress import addresses
from router.config import tls
from tests.agents.egress.sites import PLAYS_PUBLIC, WORLD, Bench, Site
from tests.support.marks import need


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Every name leads to loopback or nowhere, so that no test can reach out even if a guard fails."""
    asked, resolve, is_public = [], aiohttp.ThreadedResolver.resolve, addresses.is_public

    async def on_loopback(self, host, port=0, family=socket.AF_INET):
        asked.append(host)
        if host != "localhost" and not host.endswith(".test"):
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        private = host in ("localhost", "inner.cdn.test", "api.test")
        return [
            each | {"hostname": host} for each in await resolve(self, "127.0.0.1" if private else PLAYS_PUBLIC, port)
        ]

    monkeypatch.setattr(aiohttp.ThreadedResolver, "resolve", on_loopback)
    monkeypatch.setattr(addresses, "is_public", lambda address: address == PLAYS_PUBLIC or is_public(address))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return asked


@pytest.fixture
def ca_file(tmp_path):
    (path := tmp_path / "world.pem").write_bytes(WORLD.pem)
    return path


@pytest.fixture
async def site(ca_file, monkeypatch):
    """Its authority is trusted as an operator's own would be."""
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    tls.trusted.cache_clear()
    async with Site() as started:
        yield started
    tls.trusted.cache_clear()


@pytest.fixture
async def plain_site():
    async with Site(secure=False) as started:
        yield started


@pytest.fixture
def curl(bubblewrap):
    need(shutil.which("curl", path="/usr/bin"), "curl")


@pytest.fixture
def bench(db, tmp_path, curl):
    return Bench(db, tmp_path)
