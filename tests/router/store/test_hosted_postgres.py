"""PostgreSQL as teams have it: behind PgBouncer, with a provider's URL, or with few rights."""

import asyncio

import asyncpg
import pytest

from bot.setup import host
from router.config.tls import trusted
from router.failures import Misconfigured
from router.store import bulk
from router.store.opening import open_database
from tests.support.certificates import Authority
from tests.support.crew import ANN
from tests.support.daemons import daemon, daemon_folder
from tests.support.ports import free_port

pytestmark = pytest.mark.parametrize("store", ["postgres"])
PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = {mode}
default_pool_size = {size}
server_round_robin = 1
client_tls_sslmode = allow
client_tls_cert_file = {certificate}
client_tls_key_file = {certificate}
"""


@pytest.fixture
def mode():
    return "transaction"


@pytest.fixture
def bouncer(server, store_url, mode):
    """The database's address through PgBouncer, and the authority of its certificate."""
    with daemon_folder() as folder:
        port, authority, size = free_port(), Authority(folder, "hosting"), 2 if mode == "transaction" else 20
        values = {"server": server.port, "port": port, "mode": mode, "size": size, "certificate": authority.localhost}
        (folder / "users").write_text('"crewline" ""\n')
        (folder / "bouncer.ini").write_text(PGBOUNCER.format(**values))
        with daemon(folder, port, "pgbouncer", "bouncer.ini"):
            yield store_url.replace(f"127.0.0.1:{server.port}", f"localhost:{port}"), authority


@pytest.mark.parametrize("mode", ["transaction", "session"])
async def test_the_service_works_through_pgbouncer_as_it_comes(bouncer, crew, chat):
    url, _ = bouncer
    await crew.start(store={"url": url})
    for number in range(5):
        chat.command(ANN, f"/task TOK{number}")
    await crew.operator("/task TOK9")
    for number in range(1, 7):
        await crew.task(number, "completed")
    assert "through a pooler" in (await host.database(url)).detail


@pytest.mark.parametrize("mode", ["session"])
async def test_a_burst_does_not_wait_for_sessions_that_the_pooler_lacks(bouncer):
    async def note(db, number):
        async with db.transaction(f"space {number}") as tx:
            await tx.insert("notes", space="", author="", text="")
            await tx.run("SELECT pg_sleep(0.1)")

    nodes = [await open_database(bouncer[0]) for _ in range(2)]
    await asyncio.gather(*(note(nodes[number % 2], number) for number in range(40)))
    assert await nodes[0].value("SELECT count(*) FROM notes") == 40
    for node in nodes:
        await node.close()


async def test_a_backup_can_be_read_through_pgbouncer_again_and_again(bouncer, db, monkeypatch):
    for _ in range(3):
        monkeypatch.setattr("asyncpg.connection._uid", 0)  # Each process numbers its statements from the start.
        async with bulk.opened(bouncer[0]) as tables:
            assert [row async for row in tables.read("crewline_format", await tables.columns("crewline_format"))]


@pytest.mark.parametrize("query", ["sslrootcert=system", "sslmode=require&channel_binding=require"])
async def test_a_url_that_asks_for_a_checked_server_gets_one_or_a_clear_refusal(bouncer, store_url, query, monkeypatch):
    url, authority = bouncer
    with pytest.raises(Misconfigured, match=r"certificate was refused.*sslrootcert"):
        await open_database(f"{url}?{query}")
    with pytest.raises(Misconfigured, match="does not offer"):
        await open_database(f"{store_url}?{query}")
    monkeypatch.setattr("router.store.postgres_url.trusted", lambda: trusted(authority.file))
    assert (await host.database(f"{url}?{query}")).state == "ok"


async def test_libpqs_own_parameters_are_taken_and_unknown_ones_named(store_url):
    finding = await host.database(
        f"{store_url}?connect_timeout=10&keepalives=1&channel_binding=prefer&application_name=a"
    )
    assert finding.state == "ok" and "pooler" not in finding.detail
    for query, said in [("timeout=1", '"timeout"'), ("sslrootcert=/no/such", "not a file"), ("connect_timeout=x", "x")]:
        with pytest.raises(Misconfigured, match=said):
            await open_database(f"{store_url}?{query}")


async def test_a_user_who_may_not_create_tables_fails_the_doctor_and_the_start_with_the_fix(store_url):
    user = f"guest_of_{store_url.rpartition('/')[2]}"
    owner = await asyncpg.connect(store_url)
    await owner.execute(f"CREATE ROLE {user} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    await owner.close()
    url = store_url.replace("crewline@", f"{user}@")
    finding = await host.database(url)
    assert finding.state == "failed" and "permission denied for schema public" in finding.fix
    with pytest.raises(Misconfigured, match="owner of the database"):
        await open_database(url)
    assert "still empty" in (await host.database(store_url)).detail
