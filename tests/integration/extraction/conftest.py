import pytest


@pytest.fixture
def memory(deployment):
    """Nothing is folded or extracted until the test calls `deployment.extract`."""
    return deployment.memory()
