"""Against SeaweedFS, a real S3 server."""

import json
import subprocess
from contextlib import suppress

import httpx
import pytest

from support.chats import texts
from support.deployment import kill
from support.images import hash_of, png, show
from support.traces import in_kafka, problems
from support.waiting import until
from treemem import Conflict
from treemem_core.projections.rebuild import rebuild
from treemem_infra.programs import conda_prefix
from treemem_infra.stack import free_port

pytestmark = pytest.mark.extras


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    weed = conda_prefix("seaweedfs", "SeaweedFS", ["seaweedfs"]) / "bin/weed"
    names = [f"{part}.port{grpc}" for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")]
    ports = {}
    for name in names:
        ports[name] = free_port(ports.values())
    options = [f"-{name}={port}" for name, port in ports.items()]
    options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-master.telemetry=false", "-s3.port.iceberg=0"]
    keys = [{"accessKey": "treemem", "secretKey": "for-this-test"}]
    rights = ["Admin", "Read", "Write", "List"]
    users = [
        {"name": "anonymous", "actions": rights},
        {"name": "treemem", "credentials": keys, "actions": rights},
    ]
    (tmp_path / "s3.json").write_text(json.dumps({"identities": users}))
    options.append(f"-s3.config={tmp_path / 's3.json'}")
    with (tmp_path / "weed.log").open("wb") as log:
        command = [weed, "server", f"-dir={tmp_path}", "-master.volumeSizeLimitMB=64", *options]
        server = subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log, start_new_session=True)
    url = f"http://127.0.0.1:{ports['s3.port']}"

    def made():
        assert server.poll() is None, (tmp_path / "weed.log").read_text()[-2000:]
        with suppress(httpx.TransportError):
            httpx.put(f"{url}/logs", timeout=30)
            return httpx.put(f"{url}/logs/probe", content=b"x", timeout=30).is_success

    try:
        until(made)
        for name, value in {
            "ENDPOINT_URL": url,
            "ACCESS_KEY_ID": "treemem",
            "SECRET_ACCESS_KEY": "for-this-test",
        }.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        yield "s3://logs/treemem"
    finally:
        kill(server)


def test_an_archive_on_s3_is_written_scrubbed_and_rebuilt_from(deploy, bucket):
    deployment = deploy(archive=bucket, trim_after_days=0)
    memory, log = deployment.memory(), deployment.runtime.archive
    secret, kept = memory.remember("ZX91"), memory.remember("kept")
    deployment.upkeep()
    rival = log.manifest(log.require_epoch(), 0)
    memory.erase(secret.id)
    deployment.upkeep()

    manifest = log.manifest(log.require_epoch(), 0)
    (segment,) = manifest.segments
    assert (in_kafka(deployment), b"ZX91" in b"".join(r.value for r in manifest.read(segment))) == ([], False)
    with pytest.raises(Conflict, match="another archiver"):
        rival.commit()
    rebuild(deployment.runtime)
    assert texts(memory.nodes()) == texts(memory.nodes(as_of=kept.position)) == ["kept"]
    assert problems(deployment) == []

    erased = show(memory, png("red"), png("blue"))
    show(memory, png("blue"))
    memory.erase(erased.id)
    deployment.upkeep()
    assert [upload.sha256 for upload in log.blobs("default", "alice").uploads()] == [hash_of(png("blue"))]
    assert memory.attachment(hash_of(png("blue"))) == png("blue")
