import pytest


@pytest.fixture
def memory(deployment):
    """Nothing is folded until the test says so."""
    return deployment.memory()
