import errno
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from support.tiny_models import POSITIONS, WIDTH, WORDS, bert_states, write_bert, write_graph, write_json
from treemem import Unavailable
from treemem_core.models import bert, reranker
from treemem_core.models.onnx import OnnxModel, fetch_model

TEXT, IDS = "cat  猫 dog", [1, 3, 10, 4, 2]
LAYER = "encoder.layer.1.intermediate.dense"
INT8_ERROR = 0.15


def states(folder, adapter=None):
    return OnnxModel(str(folder), 1, adapter).token_states([TEXT])[0].states


def test_a_converted_model_gives_bert_s_states_and_their_mean(folder, monkeypatch):
    monkeypatch.setattr(bert, "_ROWS_PER_CHUNK", 4)
    weights = write_bert(folder)
    model = OnnxModel(str(folder), 0)

    empty, tokens = model.token_states(["", TEXT])

    assert (empty.states.shape, tokens.states.dtype) == ((2, WIDTH), np.float32)
    assert tokens.offsets == [(0, 0), (0, 3), (5, 6), (7, 10), (0, 0)]
    assert tokens.states == pytest.approx(bert_states(weights, IDS), abs=INT8_ERROR)
    assert (model.encode([TEXT], False)[0] == tokens.states.mean(axis=0)).all()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_weights_are_converted(folder, dtype):
    weights = write_bert(folder)
    save_file({name: value.astype(dtype) for name, value in weights.items()}, folder / "model.safetensors")

    assert states(folder) == pytest.approx(bert_states(weights, IDS), abs=INT8_ERROR)


def test_a_vector_does_not_depend_on_the_other_texts(folder):
    write_bert(folder)
    model = OnnxModel(str(folder), 0)

    assert (model.encode(["bird " * 50, TEXT, "fish"], False)[1] == model.encode([TEXT], False)[0]).all()


def test_a_text_is_read_as_far_as_the_model_has_positions(folder):
    write_bert(folder)

    assert len(OnnxModel(str(folder), 1).token_states(["cat " * 999])[0].states) == POSITIONS


def test_an_adapter_is_added_to_the_weights_even_if_the_model_has_a_graph(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(bert, "_ROWS_PER_CHUNK", 4)
    weights, random, tensors = write_bert(folder), np.random.default_rng(1), {"head.weight": np.ones(3)}
    plain = states(folder)
    write_graph(folder)
    for layer, rows in [(LAYER, 2 * WIDTH), ("embeddings.word_embeddings", len(WORDS))]:
        a, b = (random.normal(0, 0.3, shape).astype("f2") for shape in [(2, WIDTH), (rows, 2)])
        tensors |= {f"{layer}.lora_a": a, f"{layer}.lora_b": b}
        weights[f"{layer}.weight"] += b @ a
    save_file(tensors, adapter := tmp_path / "adapter.safetensors")

    adapted = states(folder, adapter)

    assert adapted == pytest.approx(bert_states(weights, IDS), abs=INT8_ERROR)
    assert abs(adapted - plain).max() > 5 * INT8_ERROR


@pytest.mark.parametrize("shapes", [{"a": (2, WIDTH)}, {"a": (2, WIDTH), "b": (1, 2)}])
def test_an_adapter_that_does_not_fit_is_refused(folder, tmp_path, shapes):
    write_bert(folder)
    tensors = {f"{LAYER}.lora_{part}": np.ones(shape, "f2") for part, shape in shapes.items()}
    save_file(tensors, adapter := tmp_path / "adapter.safetensors")

    with pytest.raises(Unavailable, match=f"{LAYER} do not fit"):
        states(folder, adapter)


def test_a_model_is_converted_once_until_its_weights_or_its_adapter_change(folder, tmp_path, monkeypatch):
    calls, write, adapter = [], bert.write_word_table, tmp_path / "adapter.safetensors"
    monkeypatch.setattr(bert, "write_word_table", lambda *args: calls.append(write(*args)))
    write_bert(folder)

    graphs = {graph for _, graph in ThreadPoolExecutor(4).map(fetch_model, [str(folder)] * 4)}
    assert (len(graphs), len(calls)) == (1, 1)

    write_bert(folder, seed=1)
    graphs.add(fetch_model(str(folder))[1])
    for value in (1.0, 2.0):
        save_file({"other": np.array([value])}, adapter)
        graphs.add(fetch_model(str(folder), adapter)[1])
    assert (len(graphs), len(calls)) == (4, 4)


def test_a_full_disk_gives_a_clear_error_and_leaves_nothing_behind(folder, cache, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_bert(folder)
    with monkeypatch.context() as patch:
        patch.setattr(bert, "write_word_table", fill_the_disk)
        with pytest.raises(Unavailable, match=f"{cache}: No space left on device. Set HF_HOME"):
            states(folder)

    assert [path for path in cache.iterdir() if path.is_dir()] == []
    assert states(folder).shape == (5, WIDTH)


def test_a_cache_folder_that_cannot_be_made_gives_a_clear_error(folder, tmp_path):
    write_bert(folder)
    (tmp_path / "home").touch()

    with pytest.raises(Unavailable, match=r"cannot save the converted model .* Set HF_HOME"):
        states(folder)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", {"model_type": "mpnet"}, "its model_type is mpnet"),
        ("config.json", {"hidden_act": "relu"}, "its hidden_act is relu"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "it has a Dense module"),
        ("model.safetensors", "not tensors", "header"),
    ],
)
def test_a_model_that_cannot_be_converted_is_refused_with_the_cause(folder, file, content, cause):
    write_bert(folder)
    write_json(folder / file, content)

    with pytest.raises(Unavailable, match=f"embedding model {folder}: .*{cause}.* sentence-transformers:"):
        states(folder)


def test_the_reranker_gives_bert_s_logit_for_the_pair(folder):
    weights = write_bert(folder, classifier=True)
    first = bert_states(weights, [1, 3, 2, 4, 5, 2], [0, 0, 0, 1, 1, 1])[0]
    pooled = np.tanh(weights["pooler.dense.weight"] @ first + weights["pooler.dense.bias"])
    model = reranker.Reranker(str(folder))

    scores = model.score("cat", ["dog fish", "bird " * 999])

    assert scores[:1] == pytest.approx(
        weights["classifier.weight"] @ pooled + weights["classifier.bias"], abs=0.05
    )
    assert (scores.shape, model.score("cat", []).shape) == ((2,), (0,))


@pytest.mark.parametrize("config", [{"model_type": "electra"}, {"architectures": ["BertModel"]}])
def test_without_torch_another_kind_of_reranker_says_what_it_needs(folder, monkeypatch, config):
    monkeypatch.setattr(reranker, "find_spec", lambda _: None)
    write_bert(folder, classifier=True, **config)

    with pytest.raises(Unavailable, match=r"cannot load the reranker .* pip install '\.\[server,torch\]'"):
        reranker.Reranker(str(folder))
