"""Fetching pages, and the process that turns them into text."""

import asyncio

import psutil
import pytest
from aiohttp import web

from agents.egress import converter, pages
from router.failures import Refused
from tests.agents.egress.test_proxy import client_of
from tests.standins.base import until

URL = "https://example.com/docs/page"


@pytest.fixture
def processes(monkeypatch):
    """Lists those that the test has started."""
    monkeypatch.setattr(converter, "_kept", kept := [])
    earlier = set(psutil.Process().children())
    yield lambda: set(psutil.Process().children()) - earlier
    for each in kept:
        each.close()


async def test_pages_that_come_together_are_kept_apart_and_one_process_serves_the_next(processes):
    htmls = [f"<p>Page\0 {number}".encode() for number in range(2)]
    assert await asyncio.gather(*(converter.to_markdown(html, URL, "") for html in htmls)) == ["Page 0", "Page 1"]
    await until(lambda: len(processes()) == 1)
    kept = processes()
    linked = await converter.to_markdown(b"<base href='/v2/'><a href=old>Old</a>", URL, "")
    assert (linked, await converter.to_markdown(b"", URL, "")) == ("[Old](https://example.com/v2/old)", "")
    assert processes() == kept

    kept.pop().kill()
    await until(lambda: not converter._kept[0].is_usable)
    assert await converter.to_markdown(b"<p>Again", URL, "") == "Again"


async def test_a_process_ends_when_it_is_idle_too_slow_or_given_up(processes, monkeypatch):
    monkeypatch.setattr(converter, "IDLE_SECONDS", 1)
    await converter.to_markdown(b"<p>Hello", URL, "")
    await until(lambda: not processes())

    slow = b"<p><b>word</b></p>" * 500_000
    converting = asyncio.create_task(converter.to_markdown(slow, URL, ""))
    await until(processes)
    converting.cancel()
    await until(lambda: not processes())

    monkeypatch.setattr(converter, "CONVERTING_SECONDS", 1)
    with pytest.raises(Refused, match="too large or too complex"):
        await converter.to_markdown(slow, URL, "")


async def test_an_address_needs_no_scheme_and_a_redirect_is_followed_as_the_server_spelt_it(bench, site):
    site.pages["/away"] = lambda _: web.Response(status=302, headers={"Location": "/list?ids[]=1|2"})
    async with client_of(bench.configure(sandbox={"allow_hosts": [site.host()]})) as client:
        await pages.fetch(client, f"{site.host()}/away?from=https://example.com")
    assert site.targets == ["GET /away?from=https://example.com", "GET /list?ids[]=1|2"]
