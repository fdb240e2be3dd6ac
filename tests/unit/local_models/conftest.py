import pytest
from huggingface_hub import constants

from support.tiny_models import LocalHub


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Gives each test an empty HF_HOME, and returns the folder of converted models."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "home/hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "home/assets"))
    return tmp_path / "home/assets/treemem/converted"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def hub(folder, monkeypatch):
    """Serves `folder` as `owner/model`, in place of the Hugging Face Hub."""
    from huggingface_hub import hf_api

    with LocalHub(folder) as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        yield server
        server.shutdown()
