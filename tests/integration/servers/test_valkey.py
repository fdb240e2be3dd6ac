"""Celery on Valkey servers of this file's own: one with TLS, and one in cluster mode."""

import os
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest
import redis
import trustme
from kombu.exceptions import OperationalError

from support.local import treemem
from support.waiting import until
from treemem import Halted, InvalidInput
from treemem_core.queues.celery import CeleryJobQueue
from treemem_infra.programs import fetch_programs
from treemem_infra.stack import free_port

pytestmark = pytest.mark.kafka


@contextmanager
def valkey(folder, port, *options):
    """Yields a client of the server's plain port."""
    command = [fetch_programs().valkey, "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
    server = subprocess.Popen(map(str, command), cwd=folder, env={"LC_ALL": "C"}, stdout=subprocess.DEVNULL)
    try:
        with redis.Redis.from_url(f"redis://127.0.0.1:{port}") as client:

            def answers():
                assert server.poll() is None
                with suppress(redis.ConnectionError):
                    return client.ping()

            until(answers)
            yield client
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """The port of a server whose certificate names only `localhost`, and the file of its authority."""
    folder, authority, port = tmp_path_factory.mktemp("valkey"), trustme.CA(), free_port([])
    authority.cert_pem.write_to_path(folder / "authority.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    options = ["--tls-cert-file", "server.pem", "--tls-key-file", "server.pem", "--tls-auth-clients", "no"]
    with valkey(folder, free_port([port]), "--tls-port", port, *options):
        yield port, folder / "authority.pem"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rediss://localhost:{}/0", "certificate verify failed"),
        ("valkeys://localhost:{}", "certificate verify failed"),
        ("rediss://127.0.0.1:{}/0?ssl_ca_certs={}", "mismatch"),
    ],
)
@pytest.mark.parametrize("purpose", ["read", "write"])
def test_celery_checks_the_certificate_and_the_host_name(tls, url, cause, purpose):
    with (
        closing(CeleryJobQueue(url.format(*tls), "tls")) as queue,
        getattr(queue.celery, f"connection_for_{purpose}")() as connection,
        pytest.raises(OperationalError, match=cause),
    ):
        connection.ensure_connection(max_retries=0)


@pytest.mark.parametrize(
    "url",
    [
        "rediss://localhost:{}/0?ssl_ca_certs={}",
        "rediss://localhost:{}/0?ssl_ca_certs={}&ssl_cert_reqs=CERT_REQUIRED",
        "rediss://127.0.0.1:{}/0?ssl_ca_certs={}&ssl_check_hostname=false",
        "rediss://127.0.0.1:{}/0?ssl_cert_reqs=none",
    ],
)
def test_the_url_s_own_options_are_honoured(tls, url, space):
    with closing(CeleryJobQueue(url.format(*tls), space)) as queue:
        queue.enqueue("fold", 0)

        assert queue.length("fold") == 1


def test_a_misspelt_option_is_refused():
    with pytest.raises(InvalidInput, match="must be required, optional or none"):
        CeleryJobQueue("rediss://127.0.0.1:1/0?ssl_cert_reqs=yes", "tls")


@pytest.mark.parametrize("name", ["BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"])
def test_another_application_s_celery_variables_are_ignored(stack, space, monkeypatch, caplog, name):
    monkeypatch.setenv(f"CELERY_{name}", "memory://")

    with closing(CeleryJobQueue(stack.env["TREEMEM_VALKEY_URL"], space)) as queue:
        queue.enqueue("fold", 0)

        assert queue.length("fold") == 1
        assert queue.celery.connection_for_read().transport_cls == "redis"
        assert queue.celery.conf.result_backend is None
    assert f"CELERY_{name} is ignored" in caplog.text and f"CELERY_{name}" not in os.environ


def test_cluster_mode_is_refused_by_name(stack, tmp_path):
    port = free_port([])
    with valkey(tmp_path, port, "--cluster-enabled", "yes", "--cluster-port", free_port([port])) as client:
        client.execute_command("CLUSTER ADDSLOTSRANGE 0 16383")
        until(lambda: "cluster_state:ok" in str(client.execute_command("CLUSTER", "INFO")))

        url = f"redis://127.0.0.1:{port}/0"

        with closing(CeleryJobQueue(url, "treemem")) as queue, pytest.raises(Halted, match="cluster mode"):
            queue.enqueue("fold", 0)
        env = stack.env | {"TREEMEM_VALKEY_URL": url}
        worker = treemem("worker", "--port", "0", env=env, status=1, cwd=tmp_path)

    assert "treemem: Valkey is in cluster mode" in worker.stderr
