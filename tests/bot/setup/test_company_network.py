"""Behind a real Squid that wants a login and opens every TLS connection with the company's own authority."""

import asyncio
import os
import re
import ssl
from contextlib import AsyncExitStack, suppress

import pytest

from bot.setup import doctor
from router.config.tls import trusted
from tests.agents.mcp.test_tools import http
from tests.support.certificates import Authority
from tests.support.daemons import daemon, daemon_folder
from tests.support.ports import free_port

SQUID = """
http_port 127.0.0.1:{port} ssl-bump tls-cert={company.with_key} generate-host-certificates=on
sslcrtd_program /usr/lib/squid/security_file_certgen
sslcrtd_children 1 startup=1
ssl_bump bump all
tls_outgoing_options cafile={public.file}
auth_param basic program /usr/lib/squid/basic_fake_auth
acl known proxy_auth REQUIRED
acl here dstdomain -n localhost
http_access deny !here
http_access allow known
dns_nameservers 127.0.0.1
visible_hostname localhost
pinger_enable off
pid_filename none
netdb_filename none
access_log none
cache_log /dev/null
cache deny all
cache_mem 0
max_filedescriptors 1024
shutdown_lifetime 0 seconds
"""


mcp_server = http


@pytest.fixture(autouse=True)
def no_other_proxy(monkeypatch):
    for name in [*doctor.loading.VARIABLES, *os.environ]:
        if name.lower().endswith("_proxy") or name in doctor.loading.VARIABLES:
            monkeypatch.delenv(name, raising=False)
    yield
    trusted.cache_clear()


@pytest.fixture
def platform():
    return "telegram"


@pytest.fixture
async def over_tls():
    """Gives a plain server on loopback an HTTPS address."""

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def start(url, authority):
        address = re.match(r"http://127.0.0.1:(\d+)", url)

        async def serve(reader, writer):
            answers, requests = await asyncio.open_connection("127.0.0.1", int(address[1]))
            # The server behind expects its own name.
            head = await reader.readuntil(b"\r\n\r\n")
            requests.write(re.sub(rb"(?i)\r\nhost: [^\r]*", b"\r\nHost: 127.0.0.1:" + address[1].encode(), head))
            await asyncio.gather(pipe(reader, requests), pipe(answers, writer))

        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=authority.serving())
        stack.callback(server.close)
        return url.replace(address[0], f"https://localhost:{server.sockets[0].getsockname()[1]}")

    async with AsyncExitStack() as stack:
        yield start


async def test_the_doctor_names_what_is_missing_until_model_chat_and_mcp_all_work(
    crew, model, chat, mcp_server, over_tls, monkeypatch, capsys
):
    with daemon_folder() as folder:
        port, company, public = free_port(), Authority(folder, "company"), Authority(folder, "public")
        (folder / "squid.conf").write_text(SQUID.format(port=port, company=company, public=public))
        await crew.configure(
            model={"base_url": await over_tls(model.url, public)},
            telegram={"api_url": await over_tls(chat.settings()["api_url"], public)},
            mcp={"desk": mcp_server | {"url": await over_tls(mcp_server["url"], public)}},
        )

        async def lines(**environment):
            for name, value in environment.items():
                monkeypatch.setenv(name, value)
            trusted.cache_clear()
            await doctor.examine(crew.path)
            output = capsys.readouterr().out
            return [re.search(rf"(?m)^\w+ +{subject}.*", output)[0] for subject in ("Model", "Telegram", "MCP")]

        with daemon(folder, port, "squid", "-N", "-d1", "-n", f"crewline{port}", "-f", "squid.conf"):
            proxy = f"http://ann:letmein@127.0.0.1:{port}"
            for line in await lines(HTTPS_PROXY=f"http://127.0.0.1:{port}"):
                assert line.startswith("failed") and "wants a login (407)" in line
            for line in await lines(HTTPS_PROXY=proxy):
                assert "certificate was refused" in line and "SSL_CERT_FILE" in line and "letmein" not in line
            for line in await lines(HTTPS_PROXY=proxy, SSL_CERT_FILE=str(company.file)):
                assert line.startswith("ok")


async def test_a_loosely_made_authority_is_trusted_where_python_is_strict(tmp_path, monkeypatch):
    authority, default = Authority(tmp_path, "company"), ssl.create_default_context

    def as_in_3_13(**options):
        context = default(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr("ssl.create_default_context", as_in_3_13)
    async with await asyncio.start_server(lambda _, w: w.close(), "127.0.0.1", 0, ssl=authority.serving()) as server:
        address = {"host": "127.0.0.1", "port": server.sockets[0].getsockname()[1], "server_hostname": "localhost"}
        with pytest.raises(ssl.SSLCertVerificationError):
            await asyncio.open_connection(ssl=as_in_3_13(cafile=authority.file), **address)
        (await asyncio.open_connection(ssl=trusted(authority.file), **address))[1].close()
