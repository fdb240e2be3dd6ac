"""Connections that go silent, with no reset, and servers that freeze."""

import socket
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest

from support.deployment import logged, scrape
from support.proxy import Proxy
from treemem import Unavailable
from treemem_core.store.database import Database


@pytest.fixture
def proxied():
    """Starts a proxy in front of an address, and returns it with the address that leads through it."""
    with ExitStack() as proxies:

        def proxied(url):
            port = urlsplit(url).port
            proxy = proxies.enter_context(Proxy(port))
            return proxy, url.replace(f":{port}", f":{proxy.port}")

        yield proxied


def test_a_silent_connection_fails_and_its_locks_are_freed(deployment, proxied):
    proxy, url = proxied(deployment.env["TREEMEM_DATABASE_URL"])
    with closing(Database(url, deployment.name)) as database:
        with pytest.raises(Unavailable, match="gone silent"), database.write() as connection:
            connection.execute("LOCK TABLE nodes")
            proxy.silence()
            connection.execute("SELECT 1")

        with (
            database.write() as connection
        ):  # which would wait for the lock, or get another silent connection
            assert connection.execute("SELECT count(*) FROM nodes").fetchone() == (0,)


def test_a_slow_statement_is_waited_for_until_the_statement_timeout(deployment):
    url = deployment.env["TREEMEM_DATABASE_URL"]
    with closing(Database(url, deployment.name)) as database, database.read() as connection:
        assert connection.execute("SELECT 7 FROM pg_sleep(7)").fetchone() == (7,)

    with (
        closing(Database(url, deployment.name, statement_seconds=1)) as database,
        pytest.raises(Unavailable, match="TREEMEM_STATEMENT_SECONDS"),
        database.read() as connection,
    ):
        connection.execute("SELECT pg_sleep(60)")


def test_connections_send_keepalives_unless_the_address_says_otherwise(deployment):
    url = psycopg.conninfo.make_conninfo(deployment.env["TREEMEM_DATABASE_URL"], keepalives_count=7)
    with closing(Database(url, deployment.name)) as database, database.connection() as connection:
        parameters = connection.info.get_parameters()
    assert (parameters["keepalives_idle"], parameters["keepalives_count"]) == ("10", "7")


def test_probes_metrics_and_reads_answer_while_postgres_is_frozen(deploy, stack, proxied):
    proxy, url = proxied(stack.env["TREEMEM_DATABASE_URL"])
    deployment = deploy(database_url=url, probe_milliseconds=1500)
    memory = deployment.memory()
    assert memory.nodes() == []

    proxy.freeze()
    try:
        assert "postgres" in httpx.get(f"{deployment.url}/readyz", timeout=60).json()["down"]
        assert scrape(deployment.url)["treemem_server_up{postgres}"] == 0
        reply = httpx.post(
            f"{deployment.url}/v1/recall",
            json={"space": "alice", "query": "tea", "timeout": 1},
            headers={"Authorization": f"Bearer {deployment.token}"},
            timeout=60,
        )
        assert (reply.status_code, reply.json()["message"].split()[0]) == (503, "Postgres")
    finally:
        proxy.thaw()
    assert memory.nodes() == []


@pytest.mark.kafka
@pytest.mark.parametrize("variable", ["TREEMEM_DATABASE_URL", "TREEMEM_VALKEY_URL"])
def test_every_role_recovers_when_its_open_connections_go_silent(deployment, proxied, variable):
    proxy, deployment.env[variable] = proxied(deployment.env[variable])
    api = deployment.spawn("api", "--port", "0")
    roles = [deployment.spawn("dispatcher"), deployment.spawn("worker", "--queues", "fold")]
    memory = deployment.memory(url=logged(api, "api ready")["url"])
    memory.remember("Before the silence").wait()

    proxy.silence()
    memory.remember("After the silence")

    assert {hit.text for hit in memory.recall("silence")} == {"Before the silence", "After the silence"}
    assert [role.poll() for role in (api, *roles)] == [None] * 3


def test_a_client_tries_another_connection(deployment, proxied, monkeypatch):
    monkeypatch.setattr("treemem._transport._FIRST_ATTEMPT_SHARE", 0)
    monkeypatch.setattr("treemem._transport._MIN_FIRST_ATTEMPT_SECONDS", 0.1)
    proxy, url = proxied(deployment.keep_folding().url)
    memory = deployment.memory(url=url)
    memory.remember("Before the silence").wait()

    proxy.silence()
    memory.remember("After the silence")

    assert {node.text for node in memory.nodes()} == {"Before the silence", "After the silence"}


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /v1/recall HTTP/1.1\r\nHost: tree",
        b"POST /v1/recall HTTP/1.1\r\nAuthorization: Bearer TOKEN\r\nContent-Length: 90\r\n\r\n{",
    ],
    ids=["nothing", "half the headers", "half the body"],
)
def test_half_a_request_is_closed(deployment, monkeypatch, sent):
    monkeypatch.setattr("treemem_services.api.connections.REQUEST_SECONDS", 0.5)
    with socket.create_connection(("127.0.0.1", urlsplit(deployment.url).port), timeout=60) as connection:
        connection.sendall(sent.replace(b"TOKEN", deployment.token.encode()))
        assert connection.recv(100) == b""


def test_a_whole_request_may_wait_longer_for_its_answer(deployment, monkeypatch):
    monkeypatch.setattr("treemem_services.api.connections.REQUEST_SECONDS", 0.5)
    memory = deployment.memory()
    memory.remember("Nothing folds this")
    with pytest.raises(Unavailable, match="waiting for the fold"):
        memory.nodes(timeout=1.5)
