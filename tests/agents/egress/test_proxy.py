"""Real commands in the real sandbox, against TLS servers on loopback."""

import asyncio
import base64
import gzip
import shlex
import threading

from aiohttp import web

from agents.egress import allowed, traffic
from agents.egress.client import Client
from agents.egress.policy import Policy
from agents.egress.targets import Target
from agents.sandbox.grants import Grants
from agents.sandbox.process import MB
from router.access import Role
from router.config import tls
from router.messages.origin import operator_at
from tests.agents.egress.sites import KEY, connection
from tests.standins.base import cut, until
from tests.support.marks import on_both_stores

STATUS = "curl -s -o /dev/null -w '%{http_code} '"


def python(program):
    return f"python3 -c {shlex.quote(program)}"


@on_both_stores
async def test_a_host_is_refused_by_name_before_any_lookup_and_the_timeline_has_it(bench, site, lookups):
    said = await bench.configure().run(f"curl -s {site.url()}/x")
    assert f"{site.host()} is not an allowed host. Ask for it with request_host." in said
    assert lookups == site.heard == []
    (row,) = await traffic.of_task(bench.db, 1)
    assert row.kind.host == site.host() and "not an allowed host" in row.kind.problem


async def test_the_proxy_is_the_only_way_out(bench, site):
    bench.configure(sandbox={"allow_hosts": [site.host()]})
    assert await bench.run(f"{STATUS} -k --noproxy '*' {site.url('127.0.0.1')}; {STATUS} {site.url()}") == "000 200 "


async def test_an_allowed_host_can_be_read_but_is_no_place_to_upload_to(bench, site):
    bench.configure(sandbox={"allow_hosts": [site.host()]})
    ways = [
        "-H 'Authorization: mine' -H 'X-Data: notes' -b a=b",
        "-I",
        "-d x",
        "-T /etc/passwd",
        "-X GET -d x",
        "-X TRACE",
    ]
    said = await bench.run("; ".join(f"{STATUS} {way} {site.url()}/a" for way in ways))
    assert said.startswith("200 200 403 403 403 403") and "open only to GET and HEAD" in said
    assert site.targets == ["GET /a", "HEAD /a"]
    assert set(site.heard[0].headers) == {"Host", "User-Agent", "Accept", "Accept-Encoding"}


async def test_answers_without_a_body_pass_one_after_another(bench, site):
    site.pages["/api/same"] = lambda _: web.Response(status=304)
    bench.configure(
        sandbox={"allow_hosts": [site.host()], "timeout_seconds": 60}, connections={"api": connection(site)}
    )
    urls = [site.url(), f"{site.url('api.test')}/api/same", f"{site.url('api.test')}/api"]
    said = await bench.run("; ".join(f"{STATUS} -I {url}" for url in urls))
    assert said == "200 304 200 " and not any(row.kind.problem for row in await traffic.of_task(bench.db, 1))


async def test_a_credential_goes_only_to_its_own_origin_and_prefix(bench, site, plain_site):
    bench.configure(
        sandbox={"allow_hosts": [site.host(), plain_site.host("api.test")]}, connections={"api": connection(site)}
    )
    api = site.url("api.test")
    urls = [f"{api}/api/x", f"{site.url()}/api/x", f"{plain_site.url('api.test')}/api/x"]
    urls += [f"{api}/apix", f"--path-as-is {api}/api/%2e%2e/x", f"http://{site.host('api.test')}/api/x"]
    assert (await bench.run("; ".join(f"{STATUS} {url}" for url in urls))).startswith("200 200 200 403 403 403")
    keys = [heard.headers.get("Authorization") for heard in site.heard + plain_site.heard]
    assert keys == [f"Bearer {KEY}", None, None]


async def test_another_host_header_or_server_name_is_refused(bench, site):
    bench.configure(sandbox={"allow_hosts": [site.host()]}, connections={"api": connection(site)})
    said = await bench.run(
        f"{STATUS} -H 'Host: {site.host('other.test')}' {site.url()};"
        f"{STATUS} -H 'Host: {site.host('api.test')}' {site.url()}/api;"
        f"{STATUS} -k --connect-to ::{site.host()} -H 'Host: {site.host()}' {site.url('other.test')}"
    )
    assert said.startswith("403 403 000") and "must name that host" in said and site.heard == []


async def test_a_servers_certificate_is_verified_against_the_connections_own_authority(
    bench, site, ca_file, monkeypatch
):
    monkeypatch.delenv("SSL_CERT_FILE")
    tls.trusted.cache_clear()
    bench.configure(connections={"a": connection(site, "/a"), "b": connection(site, "/b", ca_file=ca_file)})
    said = await bench.run(f"{STATUS} {site.url('api.test')}/a; {STATUS} {site.url('api.test')}/b")
    assert said.startswith("502 200") and "certificate was refused" in said and site.targets == ["GET /b"]


async def test_a_wildcard_reaches_only_public_addresses_over_tls(bench, site, lookups):
    bench.configure(sandbox={"allow_hosts": [site.host("*.cdn.test")]})
    urls = [site.url("a.cdn.test"), site.url("inner.cdn.test"), f"http://{site.host('a.cdn.test')}"]
    said = await bench.run("; ".join(f"{STATUS} {url}" for url in urls))
    assert said.startswith("200 403 403") and "leads to a private address" in said and "HTTPS only" in said
    assert len(site.heard) == 1 and lookups == ["a.cdn.test", "inner.cdn.test"]


async def test_a_redirect_is_left_to_the_client_and_judged_afresh(bench, site):
    site.pages["/api/away"] = lambda _: web.Response(status=302, headers={"Location": f"{site.url('other.test')}/x"})
    said = await bench.configure(connections={"api": connection(site)}).run(f"curl -sL {site.url('api.test')}/api/away")
    assert f"{site.host('other.test')} is not an allowed host" in said and site.targets == ["GET /api/away"]


async def test_a_connection_passes_reads_as_written_and_points_writes_to_call_api(bench, site):
    bench.configure(connections={"api": connection(site, read=["POST /api/query"])})
    api, tricks = site.url("api.test"), "-H 'Authorization: mine' -H 'X-HTTP-Method-Override: DELETE' -r 0-3"
    said = await bench.run(
        f"{STATUS} {tricks} '{api}/api/@a%2fb?q=%7e+1'; {STATUS} -d query=up {api}/api/query;"
        f"{STATUS} -d x {api}/api/restart; {STATUS} -X TRACE {api}/api/x"
    )
    assert said.startswith("200 200 403 403") and "POST /api/restart may change something in api. Use call_api" in said
    assert site.targets == ["GET /api/@a%2fb?q=%7e+1", "POST /api/query"] and site.heard[1].body == b"query=up"
    assert site.heard[0].headers.getall("Authorization") == [f"Bearer {KEY}"]
    assert not {"X-HTTP-Method-Override", "Range"} & set(site.heard[0].headers)
    calls = [(row.kind.connection, row.kind.request, row.kind.status) for row in await traffic.of_task(bench.db, 1)]
    assert calls[:3] == [
        ("api", "GET /api/@a%2fb", 200),
        ("api", "POST /api/query", 200),
        ("api", "POST /api/restart", 0),
    ]


async def test_a_post_that_looks_like_a_git_fetch_passes_only_to_a_git_server(bench, site):
    job = f"{site.url('api.test')}/api/job/deploy/build"
    said = await bench.configure(connections={"api": connection(site)}).run(
        f"{STATUS} '{job}/info/refs?service=git-upload-pack'; {STATUS} -d 0000 {job}/git-upload-pack"
    )
    assert said.startswith("200 403") and [heard.method for heard in site.heard] == ["GET"]


async def test_an_answer_that_is_compressed_twice_is_not_passed_unsearched(bench, site):
    twice = gzip.compress(gzip.compress(KEY.encode()))
    site.pages["/api/echo"] = lambda _: web.Response(body=twice, headers=[("Content-Encoding", "gzip")] * 2)
    said = await bench.configure(connections={"api": connection(site)}).run(
        f"curl -s {site.url('api.test')}/api/echo | zcat -f"
    )
    assert KEY not in said and "cannot be searched" in said


async def test_the_key_is_nowhere_in_the_sandbox_even_if_the_server_echoes_it(bench, site):
    def echo(request):
        given = request.headers["Authorization"]
        headers = {"X-Seen": given, "Content-Encoding": "gzip", "Set-Cookie": "session=open"}
        return web.Response(body=gzip.compress(f"you sent {given}!".encode()), headers=headers)

    site.pages["/api/echo"] = echo
    bench.configure(connections={"api": connection(site)})
    said = await bench.run(f"curl -si --compressed {site.url('api.test')}/api/echo; env; cat /etc/crewline-ca.pem")
    assert "you sent Bearer [redacted]!" in said and "X-Seen: Bearer [redacted]" in said
    assert KEY not in said and "session=open" not in said and "PRIVATE" not in said


async def test_a_viewer_a_fork_and_another_space_get_only_what_is_open_to_them(bench, site):
    connections = {
        "members": connection(site, "/members"),
        "viewers": connection(site, "/viewers", role="viewer"),
        "admins": connection(site, "/admins", role="admin"),
        "elsewhere": connection(site, "/elsewhere", spaces=["slack:C1"]),
    }
    hosts = {"allow_hosts": [site.host()], "viewer_hosts": [site.host("other.test")]}
    bench.configure(sandbox=hosts, connections=connections)
    urls = [site.url(), site.url("other.test"), *(f"{site.url('api.test')}/{name}" for name in connections)]
    script = "; ".join(f"{STATUS} {url}" for url in urls)
    assert (await bench.run(script)).startswith("200 200 200 200 403 403")
    assert (await bench.run(script, role=Role.viewer, network=True)).startswith("000 200 403 200 403 403")
    assert (await bench.run(script, foreign_code=True, network=True)).startswith("200 200 000 000 000 000")


async def test_a_host_from_chat_serves_its_own_task_until_it_is_withdrawn(bench, site):
    async with bench.db.transaction() as tx:
        await allowed.allow(tx, "admin", site.host(), operator_at("cli").space, task_id=1)

    async def withdraw(_):
        async with bench.db.transaction() as tx:
            await tx.run("DELETE FROM allowed_hosts")
        return web.Response()

    site.pages["/last"] = withdraw
    bench.configure()
    assert (await bench.run(f"{STATUS} {site.url()}", task=2)).startswith("000")
    assert (await bench.run(f"{STATUS} {site.url()}", role=Role.viewer)).startswith("000")
    assert (await bench.run(f"{STATUS} {site.url()}/last -o /dev/null {site.url()}/more")).startswith("200 403")


async def test_a_loopback_address_of_the_operators_works_beside_a_commands_own_server(bench, site, plain_site):
    bench.configure(
        sandbox={"allow_hosts": [site.host("localhost")]}, connections={"a": connection(plain_site, name="127.0.0.1")}
    )
    own = "python3 -m http.server 8000 &>/dev/null &"
    said = await bench.run(
        f"curl -s {site.url('localhost')} {plain_site.url('127.0.0.1')}/api; touch mine; {own}"
        "until curl -s 127.0.0.1:8000; do sleep .05; done | grep -c mine;"
        "curl -s sandbox:8000 127.0.0.9:8000 app.localhost:8000 | grep -c mine"
    )
    assert said == "hello\nhello\n1\n3\n" and plain_site.heard[0].headers["Authorization"] == f"Bearer {KEY}"


async def test_the_operators_own_proxy_carries_the_requests(bench, site, monkeypatch):
    heads = []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", site.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)

    async with await asyncio.start_server(tunnel, "127.0.0.1") as theirs:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:pa55word@localhost:{theirs.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "docs.test")
        hosts = [site.host("*.cdn.test"), site.host()]
        bench.configure(sandbox={"allow_hosts": hosts}, connections={"api": connection(site)})
        urls = [site.url("a.cdn.test"), f"{site.url('api.test')}/api", site.url(), site.url("inner.cdn.test")]
        said = await bench.run("; ".join(f"{STATUS} {url}" for url in urls) + "; env")
    assert said.startswith("200 200 200 403") and "pa55word" not in said
    assert [head.split()[1] for head in heads] == [site.host("a.cdn.test"), site.host("api.test")]
    assert base64.b64encode(b"me:pa55word").decode() in heads[0] and KEY not in heads[1]


async def test_a_task_is_refused_past_its_downloads_and_requests_across_commands(bench, site):
    async def endless(request):
        await (response := web.StreamResponse()).prepare(request)
        while True:
            await response.write(bytes(65536))
            await asyncio.sleep(0)  # Writing to a broken TLS connection never yields.

    site.pages |= {"/endless": endless, "/large": lambda _: web.Response(body=bytes(3 * MB))}
    bench.configure(sandbox={"allow_hosts": [site.host()], "max_download_mb": 2, "max_requests": 3})
    assert (await bench.run(f"{STATUS} {site.url()}/large")).startswith("403")
    cut_short = await bench.outcome(f"curl -s -o file {site.url()}/endless")
    assert not cut_short.ok and "max_download_mb" in cut_short.note
    assert "max_download_mb" in await bench.run(f"curl -s {site.url()}")
    assert (await bench.run(f"for n in 1 2 3; do {STATUS} {site.url()}; done", task=2)) == "200 200 200 "
    assert "max_requests" in await bench.run(f"curl -s {site.url()}", task=2)


async def test_a_command_with_too_many_silent_connections_holds_up_no_other(bench, site):
    opened = asyncio.Event()

    async def silent(_):
        await opened.wait()
        return web.Response()

    site.pages["/silent"] = silent
    bench.configure(sandbox={"allow_hosts": [site.host()], "max_connections": 2})
    script = f"for n in 1 2; do curl -s {site.url()}/silent & done; until test -e go; do sleep .02; done;"
    slow = asyncio.create_task(bench.run(f"{script} {STATUS} {site.url()}"))
    await until(lambda: len(site.heard) == 2)
    assert await bench.run(f"curl -s {site.url()}", task=2) == "hello\n"
    (bench.folder / "workspace/1/go").touch()
    assert "may have 2 connections open" in await slow


def client_of(bench):
    return Client(bench.db, Policy(bench.db, bench.services.settings, None, 0, Grants()))


async def test_an_answer_that_unpacks_to_much_leaves_turns_for_others(bench, site):
    site.pages["/"] = lambda _: web.Response(body=gzip.compress(bytes(4 * MB)), headers={"Content-Encoding": "gzip"})
    bench.configure(sandbox={"allow_hosts": [site.host()]})
    turns, seen = [], []
    async with client_of(bench) as client, client.request("GET", Target.parse(site.url()), {}, unpacked=True) as answer:
        async for _ in answer.chunks:
            seen.append(len(turns))
            asyncio.get_running_loop().call_soon(turns.append, None)
    assert len(seen) > 4 and seen == list(range(len(seen)))


async def test_a_command_holds_one_thread_even_if_its_client_hangs_up(bench):
    client, started, release = client_of(bench.configure()), [], threading.Event()
    first, second = (
        asyncio.create_task(client.in_a_thread(lambda: started.append(release.is_set()) or release.wait()))
        for _ in range(2)
    )
    try:
        await until(lambda: started)
        first.cancel()
        await asyncio.to_thread(int)  # The service's other work still gets a thread.
    finally:
        release.set()
    await second
    assert started == [False, True]


async def test_an_answer_that_breaks_off_does_not_pass_for_a_whole_one(bench, site):
    async def half(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b"the first half\n")
        return cut(request)

    site.pages["/api/half"] = half
    bench.configure(connections={"api": connection(site)})
    outcome = await bench.outcome(f"curl -s {site.url('api.test')}/api/half")
    assert not outcome.ok and "gave no whole answer" in outcome.note


async def test_what_is_not_http_is_refused_and_harms_nothing(bench, site):
    program = """
import socket
for junk in (b"CONNECT a\\0b:443 HTTP/1.1", b"COPY / HTTP/1.1", b"SSH-2.0", b"GET / HTTP/1.0"):
    with socket.create_connection(("127.0.0.1", 3128)) as peer:
        peer.sendall(junk + b"\\r\\n\\r\\n")
        print(peer.recv(12)[9:].decode(), end=" ", flush=True)
"""
    bench.configure(sandbox={"allow_hosts": [site.host()]})
    assert (await bench.run(f"{python(program)}; {STATUS} {site.url()}")).startswith("403 403 400 403 200")


async def test_a_client_that_waits_to_send_its_body_or_speaks_http_1_0_is_not_left_hanging(bench, site):
    bench.configure(connections={"api": connection(site, read=["POST /api/query"])})
    curl = f"curl -s --max-time 20 -w '%{{exitcode}} ' {site.url('api.test')}/api/query"
    said = await bench.run(
        f"{curl} -d up -H 'Expect: 100-continue' --expect100-timeout 60; {curl} --http1.0 -H 'Connection: keep-alive'"
    )
    assert said == "hello\n0 hello\n0 " and site.heard[0].body == b"up"


async def test_headers_for_one_hop_stop_here_and_a_transfer_encoding_is_not_lost(bench, site):
    hop = [("Connection", "X-One"), ("Connection", "X-Two"), ("X-One", "1"), ("X-Two", "2"), ("X-Three", "3")]
    site.pages["/hop"] = lambda _: web.Response(headers=hop)

    def packed(request):
        body = gzip.compress(b"hello")
        request.transport.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n")
        request.transport.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
        request.transport.close()
        return web.Response()

    site.pages["/packed"] = packed
    bench.configure(sandbox={"allow_hosts": [site.host()]})
    said = await bench.run(
        f"curl -si -H 'Connection: Pragma' -H 'Pragma: mine' {site.url()}/hop | grep -o '^X-[A-Za-z]*';"
        f"{STATUS} {site.url()}/packed"
    )
    assert said.startswith("X-Three\n403") and "transfer encoding" in said and "Pragma" not in site.heard[0].headers
