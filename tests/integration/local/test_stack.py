import ipaddress
import os
import signal
import socket
import stat
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

import psutil
import psycopg
import pytest
import redis

from support.local import LocalStack, treemem
from support.waiting import until
from treemem import Memory
from treemem_infra.processes import RunState

pytestmark = pytest.mark.extras  # starts a second Kafka, and every role, several times


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A stack that these tests may harm, in a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("own") / "我的 stack's"
    with LocalStack(folder, env={"TREEMEM_EMBEDDER": "none"}) as stack:
        stack.up("--workers", "1")
        yield stack


def children(stack):
    return RunState.load(stack.folder).children


def texts(memory):
    return [node.text for node in memory.nodes(after="latest")]


def test_every_server_listens_on_loopback_alone(own):
    addresses = [
        ipaddress.ip_address(connection.laddr.ip)
        for child in children(own).values()
        for connection in psutil.Process(child.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]

    assert len(addresses) >= 7
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses)


def test_postgres_and_valkey_want_the_stack_s_own_passwords(own, stack):
    ports = {name: process["port"] for name, process in own.processes().items()}

    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(own.env["TREEMEM_DATABASE_URL"], password="treemem")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", ports["valkey"], retry=None).ping()
    assert own.env["TREEMEM_SECRET"] != stack.env["TREEMEM_SECRET"]
    assert stat.S_IMODE((own.folder / "stack.json").stat().st_mode) == 0o600


@pytest.mark.parametrize("victims", ["postgres", "valkey", "api dispatcher fold-1"])
def test_a_child_that_is_killed_is_restarted_and_nothing_is_lost(own, space, victims):
    with Memory(space, kafka=own.env["TREEMEM_KAFKA"], **own.client) as memory:
        memory.remember("before")
        killed = {name: children(own)[name] for name in victims.split()}
        for child in killed.values():
            os.kill(child.pid, signal.SIGKILL)

        memory.remember("after")

        assert texts(memory) == ["before", "after"]
    until(lambda: all(children(own)[name].restarts > child.restarts for name, child in killed.items()))


def test_batches_keep_their_order_while_kafka_is_killed(own, space):
    killed = threading.Event()

    def write(name):
        with Memory(name, kafka=own.env["TREEMEM_KAFKA"], **own.client) as memory:
            written = 0
            for _ in chain(iter(killed.is_set, True), range(3)):
                with memory.batch():
                    for number in range(written, written := written + 20):
                        node_id = memory.remember(str(number), key="counter").id
                time.sleep(0.1)
            return [int(node.text) for node in memory.history(node_id)], written

    with ThreadPoolExecutor(8) as pool:
        writers = [pool.submit(write, f"{space}-{number}") for number in range(8)]
        time.sleep(2)
        os.kill(children(own)["kafka"].pid, signal.SIGKILL)
        killed.set()

    for history, written in map(Future.result, writers):
        assert history == list(range(written))


def test_data_and_tokens_survive_down_and_up_even_if_a_port_was_taken(own, space):
    token, port = own.env["TREEMEM_TOKEN"], own.processes()["kafka"]["port"]
    with Memory(space, **own.client) as memory:
        memory.remember("kept")
    running = children(own)

    own.run("down")
    assert not any(child.alive for child in running.values())
    assert "is not running" in own.run("env", status=1).stderr
    with socket.create_server(("127.0.0.1", port)):
        own.up("--workers", "1")

    with Memory(space, **own.client | {"token": token}) as memory:
        memory.remember("added")
        assert texts(memory) == ["kept", "added"]
    assert "equal" in treemem("verify", env=own.env).stdout


def test_up_again_changes_nothing(own):
    before = children(own)

    assert "already running" in own.run("up", "--detach").stderr
    assert children(own) == before


def test_down_stops_the_orphans_of_a_supervisor_that_was_killed(own):
    running = RunState.load(own.folder)
    os.kill(running.supervisor.pid, signal.SIGKILL)

    own.run("down", "--wipe")

    assert not any(child.alive for child in running.children.values())
    assert not own.folder.exists()


def test_a_folder_that_holds_other_files_is_neither_used_nor_wiped(tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    stack = LocalStack(tmp_path)

    assert "holds other files" in stack.run("up", status=1).stderr
    assert "there is no stack" in stack.run("down", "--wipe", status=1).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.txt"]
