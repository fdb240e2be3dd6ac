"""Compares the models that treemem converts with the same models on sentence-transformers."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from support.tiny_models import write_tokenizer
from treemem_core.models.hub import ModelFiles
from treemem_core.models.onnx import OnnxModel
from treemem_core.models.reranker import Reranker
from treemem_core.models.transformers import TransformerCrossEncoder, TransformerModel

pytestmark = pytest.mark.extras

EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PASSAGE = "我们讨论了预算、排期和人手,还没有结论。" * 12
TEXTS = ["We moved to Postgres last week", "我下周去杭州出差", "lol 我妹 is allergic to 花生 🥜", "", PASSAGE]


def cosines(first, second):
    return (first * second).sum(-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)


def without_graph(name, folder):
    """Links a model's files into a folder, except any ONNX form that the Hub has, so that it is converted."""
    files = ModelFiles(name, ["*.safetensors"])
    for file in ("config.json", "tokenizer.json", "model.safetensors"):
        (folder / file).symlink_to(files.fetch(file))
    return str(folder)


@pytest.fixture(autouse=True)
def private_conversions(tmp_path, monkeypatch):
    monkeypatch.setattr("treemem_core.models.conversion.cache_folder", lambda: tmp_path / "cache")


@pytest.mark.parametrize("adapted", [False, True])
def test_vectors_and_token_states_match(tmp_path, adapted):
    import torch
    from sentence_transformers import SentenceTransformer

    reference, adapter = SentenceTransformer(EMBEDDER), None
    reference.max_seq_length = 512
    if adapted:
        plain, random, tensors = reference.encode(TEXTS), np.random.default_rng(0), {}
        for name, layer in reference.transformers_model.named_modules():
            if name.startswith("encoder.") and isinstance(layer, torch.nn.Linear):
                a = random.normal(0, 0.05, (8, layer.in_features)).astype("f2")
                b = random.normal(0, 0.05, (layer.out_features, 8)).astype("f2")
                tensors |= {f"{name}.lora_a": a, f"{name}.lora_b": b}
                layer.weight.data += torch.tensor(b).float() @ torch.tensor(a).float()
        save_file(tensors, adapter := tmp_path / "adapter.safetensors")
        assert cosines(plain, reference.encode(TEXTS)).mean() < 0.97
    model = OnnxModel(without_graph(EMBEDDER, tmp_path), 0, adapter)

    assert cosines(model.encode(TEXTS, False), reference.encode(TEXTS)).min() > 0.997
    expected_states = reference.encode(TEXTS, output_value="token_embeddings")
    for tokens, expected in zip(model.token_states(TEXTS), expected_states, strict=True):
        assert cosines(tokens.states, expected.numpy()).min() > 0.98


def test_on_torch_the_end_of_a_full_passage_is_read():
    vectors = TransformerModel(EMBEDDER).encode([PASSAGE + "我对花生过敏", PASSAGE + "明天飞去巴黎"], False)

    assert cosines(*vectors) < 0.999


def test_the_reranker_s_logits_match(tmp_path):
    query, texts = "Where do I live?", ["I live in Berlin", "People love Berlin", "cats " * 400, *TEXTS]

    scores = Reranker(without_graph(RERANKER, tmp_path)).score(query, texts)

    assert scores == pytest.approx(TransformerCrossEncoder(RERANKER, 256).score(query, texts), abs=0.2)


def test_a_reranker_of_another_architecture_runs_on_torch(tmp_path):
    from transformers import ElectraConfig, ElectraForSequenceClassification, PreTrainedTokenizerFast

    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1, "intermediate_size": 16}
    ElectraForSequenceClassification(ElectraConfig(vocab_size=16, num_labels=1, **sizes)).save_pretrained(
        tmp_path
    )
    write_tokenizer(tmp_path)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "tokenizer.json"), pad_token="[UNK]")
    tokenizer.save_pretrained(tmp_path)

    assert Reranker(str(tmp_path)).score("cat", ["dog", "fish bird"]).shape == (2,)
