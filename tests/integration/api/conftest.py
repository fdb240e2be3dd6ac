import httpx
import pytest

from treemem_core.settings import Settings
from treemem_services.tokens import Tokens


@pytest.fixture
def http(stack):
    headers = {"Authorization": f"Bearer {stack.env['TREEMEM_TOKEN']}"}
    with httpx.Client(base_url=stack.env["TREEMEM_URL"], headers=headers, timeout=120) as client:
        yield client


@pytest.fixture
def issue(stack):
    return Tokens(Settings(secret=stack.env["TREEMEM_SECRET"])).issue
