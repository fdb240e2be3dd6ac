import gc
import os
import shutil
from pathlib import Path
from secrets import token_hex
from tempfile import mkdtemp

import httpx
import pytest
from hypothesis import HealthCheck, settings

from support.caching import share_certificates, share_default_model
from support.endpoint import Endpoint
from support.local import PATIENT_PROBES, LocalStack
from treemem_infra.programs import kafka_download_error

_NO_KAFKA = pytest.StashKey()
_STACK_PARENT = pytest.StashKey()

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell that is set up for real servers must not lead a test there.
for name in [name for name in os.environ if name.startswith("TREEMEM_") and name != "TREEMEM_CACHE_DIR"]:
    del os.environ[name]
# The tests start hundreds of Python processes, each of which would otherwise compile treemem again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The `treemem` command does the same. At Python's default, the search for cycles slows every test.
gc.set_threshold(100_000)
share_certificates()
os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))


def pytest_addoption(parser):
    parser.addoption("--embedded", action="store_true", help="run on the embedded log, as without Kafka")


def pytest_configure(config):
    """Chooses the folder of the shared stack. With several test processes, the first tells the others."""
    from_first_process = getattr(config, "workerinput", {}).get("stack_parent")
    config.stash[_STACK_PARENT] = Path(from_first_process or mkdtemp(prefix="treemem-tests-"))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["stack_parent"] = str(node.config.stash[_STACK_PARENT])


def pytest_unconfigure(config):
    """Stops and deletes the shared stack, once every test process has ended."""
    if not hasattr(config, "workerinput"):
        parent = config.stash[_STACK_PARENT]
        if (parent / "stack").exists():
            LocalStack(parent / "stack").run("down", "--wipe", status=None)
        shutil.rmtree(parent)


@pytest.fixture(scope="session")
def no_kafka(pytestconfig):
    """Why the tests run on the embedded log, if they do."""
    if pytestconfig.getoption("embedded"):
        cause = "--embedded was given"
    elif (cause := kafka_download_error()) and os.environ.get("CI"):
        pytest.exit(f"CI skips no test, and {cause}", 1)
    pytestconfig.stash[_NO_KAFKA] = cause
    getattr(pytestconfig, "workeroutput", {})["no_kafka"] = cause
    return cause


def pytest_collection_modifyitems(items):
    for item in items:
        # First, so that no other fixture looks for a broker. A new list, since a test's cases share theirs.
        if item.get_closest_marker("kafka"):
            item.fixturenames = ["_with_kafka", *item.fixturenames]


@pytest.fixture(scope="session")
def _with_kafka(no_kafka):
    if no_kafka:
        pytest.skip("it needs Kafka")


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """With several test processes, the one that prints the summary learns the cause from the others."""
    if cause := getattr(node, "workeroutput", {}).get("no_kafka"):
        node.config.stash[_NO_KAFKA] = cause


def pytest_terminal_summary(terminalreporter, config):
    if cause := config.stash.get(_NO_KAFKA, None):
        terminalreporter.section("without Kafka", yellow=True)
        terminalreporter.line(f"The tests ran on the embedded log: {cause}. These were skipped:")
        for report in terminalreporter.stats.get("skipped", []):
            terminalreporter.line(f"  {report.nodeid}")


@pytest.fixture(scope="session")
def stack(pytestconfig, no_kafka):
    """What `treemem up` gives. The tests of all processes share it, each in spaces of its own."""
    shared = LocalStack(pytestconfig.stash[_STACK_PARENT] / "stack", env=PATIENT_PROBES)
    if no_kafka:
        shared.up("--embedded")
    else:
        shared.up()
    return shared


@pytest.fixture
def space():
    return f"space-{token_hex(4)}"


@pytest.fixture
def connect(stack, space):
    """Opens clients of the shared stack, which write through the API unless told otherwise."""
    from treemem import Memory  # here, so that the process that only hands out tests starts quickly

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


@pytest.fixture(params=["api", pytest.param("kafka", marks=pytest.mark.kafka)])
def route(request, stack):
    """A client's arguments for each of the two ways into the log."""
    return {"kafka": stack.env["TREEMEM_KAFKA"] if request.param == "kafka" else ""}


@pytest.fixture
def deploy(stack, tmp_path, monkeypatch):
    """Makes logs and schemas of the test's own, on the shared servers."""
    from support.deployment import Deployment  # as late as possible, like `Memory` above

    # A touch that reached the log by itself would leave a later read waiting for a fold that never comes.
    monkeypatch.setattr("treemem_services.access_recorder.FLUSH_SECONDS", 3600)
    share_default_model()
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


@pytest.fixture
def post(deployment):
    """Posts to a route of the deployment's API, about the space `alice` unless told otherwise."""

    def post(route, token=deployment.token, **body):
        headers = {"Authorization": f"Bearer {token}"}
        url = f"{deployment.url}/v1/{route}"
        return httpx.post(url, json={"space": "alice"} | body, headers=headers, timeout=120)

    return post
