import os
from secrets import token_hex

import pytest
from hypothesis import HealthCheck, settings

from support.deployment import Deployment
from support.endpoint import Endpoint
from support.local import LocalStack
from treemem import Memory

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell that is set up for real servers must not lead a test there.
for name in [name for name in os.environ if name.startswith("TREEMEM_") and name != "TREEMEM_CACHE_DIR"]:
    del os.environ[name]
os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """What `treemem up` gives. Tests share it, each in spaces of its own."""
    with LocalStack(tmp_path_factory.mktemp("shared") / "stack") as running:
        running.up()
        yield running


@pytest.fixture
def space():
    return f"space-{token_hex(4)}"


@pytest.fixture
def connect(stack, space):
    """Opens clients of the shared stack, which write through the API unless told otherwise."""
    opened = []

    def connect(name=space, **arguments):
        opened.append(Memory(name, **stack.client | arguments))
        return opened[-1]

    yield connect
    for client in opened:
        client.close()


@pytest.fixture
def memory(connect):
    return connect()


@pytest.fixture(params=["api", "kafka"])
def route(request, stack):
    """A client's arguments for each of the two ways into the log."""
    return {"kafka": stack.env["TREEMEM_KAFKA"] if request.param == "kafka" else ""}


@pytest.fixture
def deploy(stack, tmp_path, monkeypatch):
    """Makes logs and schemas of the test's own, on the shared servers."""
    # A touch that reached the log by itself would leave a later read waiting for a fold that never comes.
    monkeypatch.setattr("treemem_services.touches.FLUSH_SECONDS", 3600)
    made = []

    def deploy(**variables):
        made.append(Deployment(stack.env, tmp_path, variables))
        return made[-1]

    yield deploy
    for deployment in made:
        deployment.close()


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture
def deployment(deploy):
    return deploy()
