"""Writing straight to a broker of this file's own, which wants TLS and a password, and can be frozen."""

import os
import signal
import threading
from concurrent.futures import wait
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from support.stand_ins import http_server, use_dummy_aws
from support.waiting import until
from treemem import InvalidInput, KafkaSettings, Memory, Unauthorized, Unavailable
from treemem_events.codec import Message, decode
from treemem_events.kafka.reader import KafkaReader
from treemem_events.kafka.topics import KafkaTopics
from treemem_events.kafka.writer import KafkaWriter
from treemem_infra import servers
from treemem_infra.processes import RunState
from treemem_infra.programs import fetch_programs
from treemem_infra.stack import Stack
from treemem_infra.supervisor import open_supervisor

pytestmark = [pytest.mark.kafka, pytest.mark.extras]  # starts a second Kafka


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    stack = Stack.load_or_create(tmp_path_factory.mktemp("broker"))
    stack.choose_ports(["kafka", "controller", "secure"])
    return stack


@pytest.fixture(scope="module")
def settings(home):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(trusted := home.folder / "authority.pem")
    issued = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(issued.private_key_pem.bytes(), None)
    key = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # the one form Kafka reads
    (home.folder / "broker.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
    listeners = {"PLAINTEXT": "kafka", "CONTROLLER": "controller", "SASL_SSL": "secure"}
    properties = {
        "listeners": ",".join(f"{kind}://{home.address(name)}" for kind, name in listeners.items()),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": home.folder / "broker.pem",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            'org.apache.kafka.common.security.plain.PlainLoginModule required user_ana="right";'
        ),
    }
    secure = KafkaSettings(
        home.address("secure"),
        security_protocol="SASL_SSL",
        ssl_cafile=str(trusted),
        sasl_username="ana",
        sasl_password="right",
    )
    with open_supervisor(home, threading.Event(), print) as supervisor:
        supervisor.start([servers.kafka(home, fetch_programs(), properties)])
        with closing(KafkaReader(secure)) as reader, closing(KafkaTopics(reader)) as topics:

            def created():
                try:
                    return topics.create(1, 2**20)
                except Unavailable:
                    return None

            until(created)
        yield secure


@contextmanager
def frozen(home):
    pid = RunState.load(home.folder).children["kafka"].pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_tls_and_sasl_come_from_the_environment(settings, monkeypatch):
    for name in ("security_protocol", "ssl_cafile", "sasl_username", "sasl_password"):
        monkeypatch.setenv(f"TREEMEM_KAFKA_{name.upper()}", getattr(settings, name))

    with Memory("alice", kafka=settings.servers, tenant="acme") as memory:
        offset = memory.remember("over TLS").position.offset

    with closing(KafkaReader(settings)) as reader:
        (record,) = reader.read(reader.require_epoch(), 0, offset, offset + 1).records
    event = decode(record, 1).event
    assert (event.tenant, event.data.content.text) == ("acme", "over TLS")


@pytest.mark.parametrize(
    ("mistake", "error", "cause"),
    [
        (
            {"sasl_password": "wrong"},
            Unauthorized,
            "refused these credentials: .*Invalid username or password",
        ),
        ({"sasl_mechanism": "SCRAM-SHA-512"}, Unauthorized, "mechanisms are PLAIN, not SCRAM-SHA-512"),
        ({"ssl_cafile": None}, Unavailable, "certificate verify failed"),
        ({"security_protocol": "PLAINTEXT"}, Unavailable, "is PLAINTEXT the right"),
        ({"security_protocol": "SSL"}, Unavailable, "is SSL the right"),
    ],
)
def test_a_wrong_security_setting_is_named(settings, mistake, error, cause):
    with pytest.raises(error, match=cause):
        Memory("alice", kafka=replace(settings, **mistake), timeout=1).remember("note")


def test_a_broker_that_lacks_msk_s_mechanism_says_which_it_has(settings, monkeypatch):
    with http_server(lambda *_: (404, "")) as url:
        use_dummy_aws(monkeypatch, url)
        with pytest.raises(Unauthorized, match="mechanisms are PLAIN, not AWS_MSK_IAM"):
            Memory("alice", kafka=replace(settings, sasl_mechanism="AWS_MSK_IAM"), timeout=1).remember("note")


def test_an_event_that_the_topic_does_not_take_is_refused_with_the_cause(settings):
    with Memory("alice", kafka=settings) as memory, pytest.raises(InvalidInput, match=r"max\.message\.bytes"):
        memory.observe(os.urandom(2**20).hex())


@pytest.fixture
def long_lease(monkeypatch):
    """Lets `send` reach the producer while the broker is frozen, without reading the control topic first."""
    monkeypatch.setattr("treemem_events.kafka.writer.LEASE_SECONDS", 3600)


def test_a_writer_waits_while_its_buffer_is_full_and_loses_nothing(home, settings, long_lease):
    message = Message(b"default/alice", b"x" * 600)
    with closing(KafkaWriter(settings, buffer_bytes=1000)) as writer:
        (start,) = writer.append([message])
        sent = []
        with frozen(home):
            sent.append(writer.send([message]))
            held_back = threading.Thread(target=lambda: sent.append(writer.send([message])))
            held_back.start()
            held_back.join(0.3)
            assert len(sent) == 1
        held_back.join()

        assert [future.result()[0].offset - start.offset for future in sent] == [1, 2]


def test_a_write_to_a_broker_that_hangs_gives_up_and_the_client_recovers(home, settings):
    with Memory("alice", kafka=settings, timeout=2) as memory:
        before = memory.remember("before").position
        with frozen(home), pytest.raises(Unavailable, match=settings.servers):
            memory.remember("in doubt")

        assert memory.remember("after").position > before


def test_a_write_that_was_given_up_takes_the_later_ones_with_it(home, settings, long_lease):
    """Otherwise they would reach the log before its retry."""
    message = Message(b"default/alice", b"x")
    with closing(KafkaWriter(settings, timeout=2)) as writer:
        writer.append([message])
        with frozen(home):
            first = writer.send([message])
            wait([first], timeout=1)
            later = writer.send([message])
            assert isinstance(first.exception(), Unavailable)

        assert isinstance(later.exception(), Unavailable)
