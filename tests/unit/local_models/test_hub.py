import pytest
from huggingface_hub import constants, hf_hub_download

from support.tiny_models import WIDTH, write_bert, write_graph, write_json
from treemem import Unavailable
from treemem_core.models import registry
from treemem_core.models.onnx import OnnxModel
from treemem_core.settings import Settings

NAME = "owner/model"


def embed():
    return OnnxModel(NAME, 1).encode(["cat"], False)[0]


@pytest.mark.parametrize("write", [write_bert, lambda folder: write_graph(folder, external_data=True)])
def test_a_downloaded_model_loads_again_without_the_network(hub, folder, write):
    write(folder)
    first = embed()
    hub.requests.clear()

    assert (embed() == first).all()
    assert hub.requests == []


def test_a_model_with_a_graph_has_its_other_weights_left_on_the_hub(hub, folder):
    write_bert(folder)
    write_graph(folder)

    assert embed().shape == (WIDTH,)
    assert not any("safetensors" in path for path in hub.requests)


def test_an_outage_is_reported_after_one_request_and_the_model_loads_later(hub, folder, monkeypatch):
    monkeypatch.setattr(registry, "_RETRY_SECONDS", 0)
    write_bert(folder)
    models, hub.failing = registry.ModelRegistry(Settings()), ""

    with pytest.raises(Unavailable, match=f"download the model {NAME}: .*503.*HF_ENDPOINT.*folder"):
        models.embedder(NAME)
    assert len([path for path in hub.requests if NAME in path]) == 1

    hub.failing = None
    assert models.embedder(NAME).embed(["cat"]).shape == (1, WIDTH)


def test_a_refused_connection_is_named(hub):
    hub.shutdown()
    hub.server_close()

    with pytest.raises(Unavailable, match=r"Connection refused.*HF_ENDPOINT"):
        embed()


@pytest.mark.parametrize(
    ("name", "message"),
    [("owner/typo", "404. Check the name"), ("a b/c/d", "neither a folder"), ("./gone", "no such folder")],
)
def test_a_wrong_name_is_explained(hub, name, message):
    with pytest.raises(Unavailable, match=message):
        OnnxModel(name, 1)


def test_a_failed_download_is_not_taken_for_a_missing_file(hub, folder):
    write_graph(folder)
    write_json(folder / "1_Pooling/config.json", {"pooling_mode": "cls"})
    hub.failing, hub.status = "1_Pooling/config.json", 403

    with pytest.raises(Unavailable, match="403"):
        embed()

    hub.failing = None
    assert embed()[:4].tolist() == [0, 1, 0, 0]


def test_an_incomplete_cache_serves_during_an_outage_and_is_completed_afterwards(hub, folder):
    write_graph(folder)
    write_json(folder / "1_Pooling/config.json", {"pooling_mode": "cls"})
    write_json(folder / "config.json", {})
    for file in ("tokenizer.json", "onnx/model.onnx"):
        hf_hub_download(NAME, file)

    hub.failing = ""
    assert embed()[1] == pytest.approx(1 / 3)

    hub.failing, hub.status = "cc/config.json", 403
    assert embed()[1] == 1


def test_a_cache_that_cannot_be_written_is_named(hub, folder, tmp_path):
    write_graph(folder)
    (tmp_path / "home").touch()

    with pytest.raises(Unavailable, match=f"{constants.HF_HUB_CACHE}. Set HF_HOME"):
        embed()
