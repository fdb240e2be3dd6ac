import pytest

from support.tiny_models import WORDS, write_graph, write_json
from treemem import Unavailable
from treemem_core.models import hosted
from treemem_core.models.embedder import Embedder
from treemem_core.models.onnx import OnnxModel
from treemem_core.settings import Endpoint

ENDPOINT = Endpoint("TREEMEM_EMBEDDER_URL")


def words_in(vector):
    return {WORDS[index] for index in vector.nonzero()[0]}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, [0, 1 / 4, 1 / 4, 1 / 2]),
        ({"pooling_mode": "cls"}, [0, 1, 0, 0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [0, 1, 0, 0]),
        ({"pooling_mode": ["lasttoken"]}, [0, 0, 1, 0]),
        ({"pooling_mode_lasttoken": True, "include_prompt": True}, [0, 0, 1, 0]),
        ({"pooling_mode_max_tokens": True}, [0, 1, 1, 1]),
        ({"pooling_mode_weightedmean_tokens": True}, [0, 0.1, 0.4, 0.5]),
    ],
)
def test_tokens_are_pooled_as_the_config_says(folder, config, expected):
    write_graph(folder)
    write_json(folder / "1_Pooling/config.json", config)

    vectors = OnnxModel(str(folder), 1).encode(["cat cat", "a longer text than that one"], False)

    assert vectors[0, :4] == pytest.approx(expected)


def test_an_unknown_pooling_mode_or_input_is_named(folder):
    write_graph(folder, "pixel_values")
    with pytest.raises(Unavailable, match="pixel_values"):
        OnnxModel(str(folder), 1)

    write_json(folder / "1_Pooling/config.json", {"pooling_mode": "median"})
    with pytest.raises(Unavailable, match="median"):
        OnnxModel(str(folder), 1)


def test_a_graph_gets_position_ids(folder):
    write_graph(folder, "position_ids")

    [tokens] = OnnxModel(str(folder), 1).token_states(["dog cat"])

    assert tokens.states.argmax(axis=1).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "prompts", "query", "passage"),
    [
        ("plain", {}, set(), set()),
        ("e5-small-v2", {"query": "", "document": ""}, {"query", ":"}, {"passage", ":"}),
        ("e5-small-v2", {"query": "dog "}, {"dog"}, set()),
        ("plain", {"query": "dog ", "document": "", "passage": "fish "}, {"dog"}, {"fish"}),
    ],
)
def test_a_model_s_own_prompts_come_before_those_of_its_family(tmp_path, name, prompts, query, passage):
    write_graph(tmp_path / name)
    write_json(tmp_path / name / "config_sentence_transformers.json", {"prompts": prompts})
    embedder = Embedder(str(tmp_path / name), ENDPOINT, threads=1)

    for queries, expected in [(True, query), (False, passage)]:
        assert words_in(embedder.embed(["cat"], queries)[0]) == {"[CLS]", "cat", "[SEP]"} | expected


@pytest.mark.parametrize(
    ("name", "query", "passage"),
    [
        ("nomic-embed-text:v1.5", "search_query: cat", "search_document: cat"),
        ("intfloat/multilingual-E5-large", "query: cat", "passage: cat"),
        ("intfloat/multilingual-e5-large-instruct", "Query: cat", "cat"),
        ("text-embedding-3-small", "cat", "cat"),
        ("acme/base5-small", "cat", "cat"),
    ],
)
def test_a_hosted_model_gets_the_prefixes_of_its_family(monkeypatch, name, query, passage):
    sent = []

    class Recorder:
        def encode(self, texts, queries):
            sent.extend(texts)
            return [[1.0]] * len(texts)

    monkeypatch.setattr(hosted, "HostedModel", lambda *_: Recorder())
    embedder = Embedder(f"openai:{name}", ENDPOINT)

    embedder.embed(["cat"], queries=True)
    embedder.embed(["cat"])

    assert (sent[-2].splitlines()[-1], sent[-1]) == (query, passage)
