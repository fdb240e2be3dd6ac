import pytest

from support.in_memory import InMemorySpace


@pytest.fixture
def memory():
    """A space with no servers. Nothing is extracted until the test calls `memory.extract`."""
    return InMemorySpace()
