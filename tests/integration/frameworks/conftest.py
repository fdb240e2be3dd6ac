import socket

import pytest

from treemem_core.settings import Settings
from treemem_services.tokens import Tokens


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def issue(stack):
    return Tokens(Settings(secret=stack.env["TREEMEM_SECRET"])).issue


@pytest.fixture
def env(stack, issue, space):
    """An agent's variables, in a tenant of the test's own."""
    return {"TREEMEM_URL": stack.env["TREEMEM_URL"], "TREEMEM_TOKEN": issue(space)}


@pytest.fixture
def outage():
    """The URL of an API that is down: a port that is taken, where nothing listens."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{taken.getsockname()[1]}"
