import httpx
import pytest


@pytest.fixture
def memory(deployment):
    """Nothing is folded until the test says so."""
    return deployment.memory()


@pytest.fixture
def post(deployment):
    def post(route, token=deployment.token, **body):
        headers = {"Authorization": f"Bearer {token}"}
        url = f"{deployment.url}/v1/{route}"
        return httpx.post(url, json={"space": "alice"} | body, headers=headers, timeout=120)

    return post
