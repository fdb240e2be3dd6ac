"""With a master key, no content lies plain in the log, the archive or the attachments."""

import os
import shutil
from base64 import b64encode
from pathlib import Path

import httpx
import pytest

from support.deployment import cloud_event
from support.traces import in_kafka, problems, traces
from treemem import Halted, InvalidInput, Unauthorized
from treemem_core import metrics
from treemem_core.projections.rebuild import rebuild
from treemem_core.projections.repair import rebuild_space
from treemem_core.settings import Settings
from treemem_events.codec import Message, encode
from treemem_events.encryption.cipher import Key
from treemem_events.encryption.sealing import GivenKey, _seal, parse_sealed
from treemem_schemas.events import Remembered
from treemem_schemas.writes import make_event

IMAGE = b"\x89PNG the picture shows ZX91"


def new_key():
    return b64encode(os.urandom(32)).decode()


@pytest.fixture
def keys(tmp_path):
    return {"master_key": new_key(), "keys": tmp_path / "keys"}


@pytest.fixture
def deployment(deploy, keys):
    return deploy(**keys)


def attach(deployment):
    body = {"space": "alice", "base64": b64encode(IMAGE).decode()}
    headers = {"Authorization": f"Bearer {deployment.token}"}
    reply = httpx.post(f"{deployment.url}/v1/add_attachment", json=body, headers=headers, timeout=120).json()
    metadata = {"attachments": [f"image/png;sha256:{reply['sha256']}"]}
    deployment.memory().observe("A picture", metadata=metadata)
    return reply["sha256"]


def files_with(deployment, text):
    files = filter(Path.is_file, Path(deployment.settings.archive).rglob("*"))
    return [file for file in files if text in file.read_bytes()]


def texts(memory):
    return [node.text for node in memory.nodes()]


def test_content_is_sealed_everywhere_but_in_postgres(deployment):
    memory, plain_before = deployment.memory(), metrics.PLAIN_RECORDS._value.get()
    memory.remember("The code is ZX91 密码箱")
    gone = memory.remember("To be erased")
    hash = attach(deployment)
    assert all(parse_sealed(record.value) for record in in_kafka(deployment))
    deployment.fold()
    assert metrics.PLAIN_RECORDS._value.get() == plain_before

    memory.erase(gone.id)
    deployment.upkeep()
    rebuild(deployment.runtime)

    assert not {"archive", "kafka"} & traces(deployment, "ZX91") and not files_with(deployment, b"ZX91")
    assert texts(memory) == ["The code is ZX91 密码箱", "A picture"]
    assert memory.attachment(hash) == IMAGE
    assert problems(deployment) == []


@pytest.mark.kafka
def test_a_direct_writer_needs_its_own_tenants_key_and_a_plain_record_is_counted(deployment):
    def client(tenant_key):
        return deployment.memory(kafka=deployment.settings.kafka, tenant_key=tenant_key)

    own, other = (deployment.treemem("key", "show", "--tenant", name).stdout for name in ("default", "acme"))
    with pytest.raises(Unauthorized, match=r"this log is encrypted.*TREEMEM_TENANT_KEY"):
        client(None).remember("Refused")
    with pytest.raises(Unauthorized, match="not that of 'default'"):
        client(other).remember("Refused")
    with pytest.raises(InvalidInput, match="32 bytes in Base64"):
        client("hunter2")
    memory, plain_before = client(own), metrics.PLAIN_RECORDS._value.get()
    memory.remember("Sealed by the client")
    deployment.produce(cloud_event("alice", content={"text": "Plain ZX91"}))
    deployment.fold()

    assert metrics.PLAIN_RECORDS._value.get() == plain_before + 1
    assert [bool(parse_sealed(record.value)) for record in in_kafka(deployment)] == [True, False]
    deployment.upkeep()
    assert "archive" not in traces(deployment, "ZX91")
    assert texts(memory) == ["Sealed by the client", "Plain ZX91"]


@pytest.mark.kafka
def test_the_largest_event_still_fits_in_the_topic(deploy, keys):
    deployment = deploy(max_event_bytes=2**20, **keys)
    memory = deployment.memory()
    memory.observe(b64encode(os.urandom(770_000)).decode(), extract=False)
    deployment.fold(projections=False)
    assert len(memory.messages()) == 1


def test_a_missing_or_wrong_key_stops_the_fold_and_discards_nothing(deployment, tmp_path):
    deployment.memory().remember("Kept")

    for variables, cause in (
        ({"master_key": "", "keys": ""}, "TREEMEM_MASTER_KEY and TREEMEM_KEYS are not set"),
        ({"master_key": new_key()}, "TREEMEM_MASTER_KEY does not open the key"),
        ({"keys": tmp_path / "empty"}, "TREEMEM_KEYS lacks the key .* of the tenant 'default'"),
    ):
        with deployment.runtime_with(**variables) as runtime:
            with pytest.raises(Halted, match=cause):
                runtime.tree_projection.catch_up(0)
            for key in (b"default/alice", b"new-tenant/alice"):
                with pytest.raises(Halted, match=cause):
                    runtime.writer.append([Message(key, b"{}")])

    deployment.fold()
    assert (texts(deployment.memory()), deployment.sql("SELECT FROM dead_letters")) == (["Kept"], [])


def test_a_record_that_no_key_opens_parks_only_its_space(deployment):
    event = make_event(Remembered, "default", {"space": "alice", "text": "Unreadable"})
    sealed = _seal(encode(event, deployment.settings.limits), "default", "alice", Key.generate())
    deployment.runtime.writer.append([sealed])
    deployment.memory("bob").remember("Fine")
    deployment.upkeep()

    assert texts(deployment.memory("bob")) == ["Fine"]
    assert (
        "no key of this log opens it"
        in rebuild_space(deployment.runtime, "default", "alice").space.parked_reason
    )
    assert "archive" in traces(deployment, parse_sealed(sealed.value).key_id)


def test_after_a_rotation_the_old_master_key_opens_nothing(deployment, keys):
    deployment.memory().remember("Kept")
    old, new = keys["master_key"], new_key()
    deployment.env |= {"TREEMEM_MASTER_KEY": new, "TREEMEM_FALLBACK_MASTER_KEY": old}

    assert "Encrypted 1 key again" in deployment.treemem("key", "rotate").stdout

    with deployment.runtime_with(fallback_master_key="") as runtime:
        runtime.tree_projection.catch_up(0)
    assert texts(deployment.memory()) == ["Kept"]
    deployment.env |= {"TREEMEM_MASTER_KEY": old, "TREEMEM_FALLBACK_MASTER_KEY": ""}
    role = "serve" if deployment.settings.embedded_log else "worker"
    assert "does not open the key" in deployment.treemem(role, "--port", "0", status=1).stderr


def test_destroying_a_key_erases_the_tenant_and_makes_its_backups_unreadable(deployment, tmp_path):
    memory = deployment.memory()
    neighbour = deployment.memory(token=deployment.tokens.issue("acme", {"*": ["read", "write"]}))
    memory.remember("The code is ZX91")
    hash = attach(deployment)
    neighbour.remember("Kept")
    deployment.upkeep()
    backup = shutil.copytree(deployment.settings.archive, tmp_path / "backup")
    key = Key.parse(deployment.treemem("key", "show", "--tenant", "default").stdout, "")

    assert "add --yes" in deployment.treemem("key", "destroy", "--tenant", "default", status=1).stdout
    assert (
        "Destroyed 1 key, and erased 1 space"
        in deployment.treemem("key", "destroy", "--tenant", "default", "--yes").stdout
    )

    assert not list(Path(deployment.settings.keys).rglob(f"{key.id}*"))
    with deployment.runtime_with(archive=backup) as runtime:
        assert runtime.archive.blobs("default", "alice").read(hash) is None
    with pytest.raises(Unauthorized, match="has been destroyed"):
        GivenKey(key).sealing_key("default", deployment.runtime.reader.control.state())
    memory.remember("A new start")
    deployment.upkeep()
    assert (traces(deployment, "ZX91"), problems(deployment)) == (set(), [])
    rebuild(deployment.runtime)
    assert (texts(memory), texts(neighbour)) == (["A new start"], ["Kept"])
    assert deployment.sql("SELECT FROM dead_letters") == []


def test_what_was_archived_before_encryption_can_be_sealed(deploy, keys):
    deployment = deploy()
    deployment.memory().remember("The code is ZX91")
    hash = attach(deployment)
    deployment.upkeep()
    assert "archive" in traces(deployment, "ZX91") and files_with(deployment, IMAGE)
    deployment.env |= {f"TREEMEM_{name.upper()}": str(value) for name, value in keys.items()}

    assert "Sealed 1 segment and 1 attachment" in deployment.treemem("key", "seal-archive").stdout

    assert "archive" not in traces(deployment, "ZX91") and not files_with(deployment, IMAGE)
    with deployment.runtime_with() as runtime:
        assert runtime.archive.blobs("default", "alice").read(hash) == IMAGE
        assert not rebuild_space(runtime, "default", "alice").space.parked_at


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"master_key": "short", "keys": "/keys"}, "TREEMEM_MASTER_KEY must be 32 bytes"),
        ({"master_key": "A" * 43 + "="}, "needs both"),
        ({"master_key": "A" * 43 + "=", "keys": "s3://b/a/keys", "archive": "s3://b/a"}, "must lie outside"),
    ],
)
def test_bad_settings_are_refused_by_name(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        Settings(**arguments)
