"""A broker of this file's own, as strict as a managed one: OAuth, ACLs, and requests of at most 1 MB."""

import json
import os
import re
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from secrets import token_hex

import jwt
import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from support.local import ROOT
from support.stand_ins import http_server
from support.waiting import until
from treemem import InvalidInput, KafkaSettings, Memory, Unauthorized, Unavailable
from treemem_events.codec import Message
from treemem_events.kafka.reader import KafkaReader
from treemem_events.kafka.topics import KafkaTopics
from treemem_events.kafka.writer import KafkaWriter
from treemem_infra import servers
from treemem_infra.programs import fetch_programs
from treemem_infra.stack import Stack
from treemem_infra.supervisor import open_supervisor

pytestmark = [pytest.mark.kafka, pytest.mark.extras]  # starts a second Kafka


def token(user, seconds=3600):
    """An unsigned token, which Kafka's validator for development accepts."""
    now = int(time.time())
    return jwt.encode({"sub": user, "iat": now - 7200, "exp": now + seconds}, None, "none")


@contextmanager
def opened(settings):
    with closing(KafkaReader(settings)) as reader, closing(KafkaTopics(reader)) as topics:
        yield reader, topics


def create(settings, max_event_bytes=2**21):
    with opened(settings) as (_, topics):
        return topics.create(16, max_event_bytes)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The broker. On its plain port, everyone may do everything."""
    stack = Stack.load_or_create(tmp_path_factory.mktemp("broker"))
    stack.choose_ports(["kafka", "controller", "secure"])
    listeners = {"PLAINTEXT": "kafka", "CONTROLLER": "controller", "SASL_PLAINTEXT": "secure"}
    properties = {
        "listeners": ",".join(f"{kind}://{stack.address(name)}" for kind, name in listeners.items()),
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT"
        ),
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "socket.request.max.bytes": 1_046_528,
    }

    def started():
        with suppress(Unavailable):
            return create(KafkaSettings(stack.address("kafka")))

    with open_supervisor(stack, threading.Event(), print) as supervisor:
        supervisor.start([servers.kafka(stack, fetch_programs(), properties)])
        until(started)
        yield stack


@pytest.fixture
def owner(home, space):
    return KafkaSettings(home.address("kafka"), space)


@pytest.fixture
def user(home, owner, tmp_path):
    """Returns the settings of a new user, who has these operations on the main and the control topic."""

    def user(main, control):
        name, admin = token_hex(4), AdminClient({"bootstrap.servers": owner.servers})
        acls = [
            AclBinding(
                ResourceType.TOPIC,
                topic,
                ResourcePatternType.LITERAL,
                f"User:{name}",
                "*",
                AclOperation[operation],
                AclPermissionType.ALLOW,
            )
            for topic, operations in ((owner.topic, main), (owner.control_topic, control))
            for operation in operations
        ]
        for created in admin.create_acls(acls).values():
            created.result()
        (tmp_path / name).write_text(token(name) + "\n")
        return KafkaSettings(
            home.address("secure"),
            owner.topic,
            "SASL_PLAINTEXT",
            sasl_mechanism="OAUTHBEARER",
            sasl_oauth_token_file=str(tmp_path / name),
        )

    return user


def documented(who):
    """Returns the operations on the two topics that the manual's table gives a role."""
    (row,) = re.findall(rf"^\| {who}.*", (ROOT / "docs/servers.md").read_text(), re.MULTILINE)
    return [set(re.findall(r"`([A-Z_]+)`", cell)) for cell in row.split("|")[2:4]]


def write(settings):
    with Memory("alice", kafka=settings) as memory:
        return memory.remember("note").position


def read(settings):
    with opened(settings) as (reader, _):
        epoch = reader.require_epoch()
        ends = reader.end_offsets(range(epoch.partitions))
        return list(reader.scan(epoch, ends.index(1), 0, 1))


def trim(settings):
    with opened(settings) as (_, topics):
        topics.trim(0, 0)


def write_control(settings):
    with opened(settings) as (_, topics):
        topics.append_control("treemem.test.v1", {})


def test_a_deployment_runs_with_the_documented_acls(user, deploy, monkeypatch):
    def variables(who):
        settings = user(*documented(who))
        names = ("topic", "security_protocol", "sasl_mechanism", "sasl_oauth_token_file")
        return {"kafka": settings.servers} | {f"kafka_{name}": getattr(settings, name) for name in names}

    migrated = deploy(**variables("`treemem migrate`"))

    def role(who):
        monkeypatch.setattr("support.deployment.migrate", lambda _: None)
        deployment = deploy(schema=migrated.name, trim_after_days=0, **variables(who))
        deployment.name = migrated.name
        return deployment

    api, worker, upkeep, dispatcher = map(role, ["the API", "other workers", "an `upkeep`", "the dispatcher"])
    write(user(*documented("an agent")))
    api.memory().remember("more")
    dispatcher.spawn("dispatcher")
    worker.spawn("worker", "--queues", "fold", "--port", "0")

    assert len(api.memory().nodes(after="latest")) == 2
    api.memory().set_policy(consolidate=False)
    upkeep.upkeep()
    assert upkeep.runtime.reader.start_offset(0) >= 2
    assert [log.read_text().count('"level":"error"') for log in dispatcher.logs + worker.logs] == [0, 0]


@pytest.mark.parametrize(
    ("action", "main", "control", "missing"),
    [
        (write, ["WRITE"], [], "READ on the topic {}.control"),
        (write, ["WRITE"], ["DESCRIBE"], "READ on the topic {}.control"),
        (write, [], ["READ"], "DESCRIBE on the topic {}"),
        (write, ["READ"], ["READ"], "WRITE on the topic {}"),
        (write, ["READ"], ["READ", "WRITE"], "WRITE on the topic {}"),
        (read, [], ["READ"], "READ on the topic {}"),
        (read, ["WRITE"], ["READ"], "READ on the topic {}"),
        (trim, ["READ"], ["READ"], "DELETE on the topic {}"),
        (write_control, ["WRITE"], ["READ"], "WRITE on the topic {}.control"),
        (write_control, ["READ"], ["READ"], "WRITE on the topic {}.control"),
        (create, ["READ"], ["READ"], "DESCRIBE_CONFIGS on the topic {}"),
    ],
)
def test_a_missing_acl_is_named(owner, user, action, main, control, missing):
    create(owner)
    write(owner)

    with pytest.raises(Unauthorized, match=f"grant this user {missing.format(owner.topic)}$"):
        action(user(main, control))


def test_a_missing_right_to_create_is_named(owner, user):
    with pytest.raises(Unauthorized, match=f"grant this user CREATE on the topic {owner.topic}$"):
        create(user(["READ"], ["READ"]))


def test_a_size_limit_that_may_not_be_raised_is_a_warning(owner, user, caplog):
    create(owner, 2**20)
    rights = ["READ", "DESCRIBE_CONFIGS"]

    create(user([*rights, "ALTER_CONFIGS"], rights), 2**21)
    assert "large events" not in caplog.text

    create(user(rights, rights), 2**22)
    assert f"lacks ALTER_CONFIGS on the topic {owner.topic}; set its max.message.bytes=" in caplog.text


def test_a_token_comes_from_an_endpoint_and_an_expired_one_is_named(owner, user):
    create(owner)
    from_file = user(["WRITE"], ["READ"])
    name = Path(from_file.sasl_oauth_token_file).name
    settings = replace(
        from_file,
        sasl_oauth_token_file=None,
        sasl_oauth_token_url="http://127.0.0.1:1",
        sasl_username="id",
        sasl_password="secret",
    )

    with http_server(lambda *_: (200, json.dumps({"access_token": token(name)}))) as url:
        assert write(replace(settings, sasl_oauth_token_url=url)).offset == 0
    with (
        http_server(lambda *_: (200, json.dumps({"access_token": token(name, -3600)}))) as url,
        pytest.raises(Unauthorized, match=r"refused these credentials: .*invalid_token"),
    ):
        Memory("alice", kafka=replace(settings, sasl_oauth_token_url=url), timeout=1).remember("note")


def test_requests_stay_below_the_limit_of_a_host_that_hangs_up_on_larger_ones(owner):
    create(owner)
    messages = [Message(b"default/%d" % number, os.urandom(120_000)) for number in range(200)]

    with closing(KafkaWriter(replace(owner, max_request_bytes=1_000_000))) as writer:
        with pytest.raises(InvalidInput, match="TREEMEM_KAFKA_MAX_REQUEST_BYTES"):
            writer.append([*messages, Message(b"default/alice", os.urandom(1_000_000))])
        assert len(writer.append(messages)) == 200

    with opened(owner) as (reader, _):
        assert sum(reader.end_offsets(range(16))) == 200
