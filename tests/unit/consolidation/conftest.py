import pytest

from support.in_memory import InMemorySpace


@pytest.fixture
def memory():
    """A space with no servers and no vectors. Nothing is consolidated until the test says so."""
    return InMemorySpace()
