"""How the clients of hosted models cope with the endpoints that they meet."""

import json
import threading

import pytest

from support.waiting import until
from treemem_core.models import hosted
from treemem_core.models.endpoint import Busy, Refused, TooSlow
from treemem_core.models.hosted import HostedModel
from treemem_core.models.llm import Llm
from treemem_core.models.registry import ModelRegistry
from treemem_core.settings import Endpoint, Settings
from treemem_schemas.errors import TreememError, Unavailable
from treemem_services.recall.rewriting import rewordings

KEY = "sk-hunter2"
SCHEMA = {"type": "object"}


def llm_at(url, **extra_body):
    return Llm("small", Endpoint("TREEMEM_LLM_URL", url, KEY, extra_body), 4096)


def embedder_at(url, **extra_body):
    return HostedModel("bag-8", Endpoint("TREEMEM_EMBEDDER_URL", url, KEY, extra_body))


def ask(llm, text="My diagnosis is private", **options):
    return llm.ask("Be brief.", text, **{"max_tokens": 500, "timeout": 60} | options)


def completion(content, finish_reason="stop"):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return 200, json.dumps({"choices": [choice], "usage": {"total_tokens": 7}})


@pytest.fixture
def hang():
    """Returns a function that keeps a request waiting until the test ends."""
    released = threading.Event()
    yield lambda *_: released.wait() and None
    released.set()


@pytest.mark.parametrize(
    ("status", "body", "shown"),
    [
        (
            429,
            {"error": {"code": "insufficient_quota", "message": KEY}},
            "429 Too Many Requests (insufficient_quota)",
        ),
        (529, {"type": "error", "error": {"type": "overloaded_error"}}, "529 (overloaded_error)"),
        (403, [{"error": {"code": 403, "status": "PERMISSION_DENIED"}}], "403 Forbidden (PERMISSION_DENIED)"),
        (400, {"code": "Arrearage"}, "400 Bad Request (Arrearage)"),
        (200, {"error": {"code": 1302}}, "with an error (1302)"),
        (400, {"error": {"code": "diagnosis"}}, "400 Bad Request"),
        (400, {"error": {"code": "cannot read 'My diagnosis'"}}, "400 Bad Request"),
        (401, {"error": {"code": f"bad_{KEY}", "type": KEY[3:]}}, "401 Unauthorized"),
        (404, {"error": "no such model"}, "404 Not Found"),
    ],
)
def test_an_error_shows_the_provider_s_code_but_never_a_text_or_a_key(endpoint, status, body, shown):
    endpoint.misbehave = lambda _: (status, json.dumps(body))

    with pytest.raises(TreememError) as raised:
        ask(llm_at(endpoint.url))

    assert str(raised.value) == f"TREEMEM_LLM_URL answered {shown}"


@pytest.mark.parametrize("status", [429, 500, 529])
def test_retry_after_is_kept(endpoint, status):
    endpoint.misbehave = lambda _: (status, "", ("Retry-After", "90"))

    with pytest.raises(Busy) as raised:
        ask(llm_at(endpoint.url))

    assert raised.value.retry_after_seconds == 90


def test_an_azure_address_keeps_its_query_and_gets_its_key_header(endpoint):
    ask(llm_at(f"{endpoint.url}/deployments/a/?api-version=2024-10-21"))
    embedder_at(f"{endpoint.url}/deployments/b/embeddings?api-version=2024-10-21").encode(["a"], False)
    ask(llm_at(endpoint.url))

    assert [(path, headers["api-key"]) for path, headers in endpoint.targets] == [
        ("/v1/deployments/a/chat/completions?api-version=2024-10-21", KEY),
        ("/v1/deployments/b/embeddings?api-version=2024-10-21", KEY),
        ("/v1/chat/completions", None),
    ]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<think>Hm.\nWell.</think>\nYes", "Yes"),
        ("Hm.</think>Yes", "Yes"),
        ("<thought>Hm.</thought>Yes", "Yes"),
        ("<think>Hm, and so", ""),
        ('{"text": "likes the <think> tag"}', '{"text": "likes the <think> tag"}'),
        (
            [
                {"type": "thinking", "text": "Hm."},
                {"type": "text", "text": "Y"},
                {"type": "text", "text": "es"},
            ],
            "Yes",
        ),
    ],
)
def test_an_answer_is_its_text_without_the_reasoning(endpoint, content, text):
    endpoint.says = content

    assert ask(llm_at(endpoint.url)).text == text
    assert "temperature" not in endpoint.requests[0]


def test_a_cut_off_lifts_the_cap_from_then_on_and_every_attempt_is_paid_for(endpoint):
    endpoint.misbehave = lambda r: (
        completion("Yes") if r["max_tokens"] > 5000 else completion("<think>", "length")
    )
    llm = llm_at(endpoint.url)

    assert [ask(llm), ask(llm)] == [("Yes", 21, False), ("Yes", 7, False)]
    assert [request["max_tokens"] for request in endpoint.requests] == [500, 2000, 8000, 8000]


def test_a_model_that_never_finishes_is_given_up_on(endpoint):
    endpoint.misbehave = lambda _: completion('["car"] and', "length")

    with pytest.raises(Refused, match="cut off"):
        rewordings(llm_at(endpoint.url), "auto")

    assert [request["max_tokens"] for request in endpoint.requests] == [1000, 4000, 16000, 32000]


def test_a_list_in_the_reasoning_is_no_rewording(endpoint):
    endpoint.says = '<think>Perhaps ["car"]?</think>No idea.'

    with pytest.raises(Refused, match="no list of queries"):
        rewordings(llm_at(endpoint.url), "auto")


@pytest.mark.parametrize("schema", [None, SCHEMA])
def test_an_endpoint_that_refuses_max_tokens_is_capped_by_the_newer_field(endpoint, schema):
    endpoint.misbehave = lambda request: "max_tokens" in request and (400, "{}")
    llm = llm_at(endpoint.url)

    ask(llm, schema=schema)
    ask(llm, schema=schema)

    assert [request.get("max_completion_tokens") for request in endpoint.requests] == [None, 500, 500]
    assert ("response_format" in endpoint.requests[-1]) == bool(schema)


def test_the_cap_is_what_the_context_has_room_for_and_a_prompt_that_fills_it_is_not_sent(endpoint):
    ask(llm_at(endpoint.url), "cat " * 3000, max_tokens=3000)
    with pytest.raises(Refused, match="TREEMEM_LLM_CONTEXT_TOKENS"):
        ask(llm_at(endpoint.url), "cat " * 4000)

    (request,) = endpoint.requests
    assert 900 < request["max_tokens"] < 4096 - 3000


def test_extra_fields_are_added_and_a_null_removes_one(endpoint):
    llm = llm_at(endpoint.url, enable_thinking=False, response_format=None, max_completion_tokens=9000)

    ask(llm, schema=SCHEMA)
    embedder_at(endpoint.url, dimensions=8).encode(["a"], False)

    chat, embedding = endpoint.requests
    assert (chat["enable_thinking"], chat["max_completion_tokens"], embedding["dimensions"]) == (
        False,
        9000,
        8,
    )
    assert not {"response_format", "max_tokens"} & chat.keys()


def test_the_first_probe_does_not_have_a_query_s_time_limit(endpoint, monkeypatch):
    monkeypatch.setattr(hosted, "_QUERY_TIMEOUT_SECONDS", 1e-6)
    monkeypatch.setattr(hosted, "_BATCH_TIMEOUT_SECONDS", 1e-6)

    assert embedder_at(endpoint.url).encode(["a"], queries=True).shape == (1, 8)


def test_a_query_that_times_out_leaves_a_request_open_for_the_model_to_load(endpoint, monkeypatch, hang):
    model = embedder_at(endpoint.url)
    model.encode(["a"], queries=True)
    monkeypatch.setattr(hosted, "_QUERY_TIMEOUT_SECONDS", 0.2)
    endpoint.misbehave = lambda request: hang() if request["input"] == ["b"] else None

    with pytest.raises(TooSlow):
        model.encode(["b"], queries=True)

    assert until(lambda: any(request["input"] == ["."] for request in endpoint.requests))


def test_a_recall_does_not_wait_out_a_slow_load(endpoint, hang):
    endpoint.misbehave = hang
    models = ModelRegistry(Settings(embedder_endpoint=Endpoint("TREEMEM_EMBEDDER_URL", endpoint.url)))

    for timeout in (0.05, 3600):
        with pytest.raises(Unavailable, match="still loading"):
            models.embedder("openai:bag-8", timeout=timeout)


def test_a_batch_that_times_out_is_halved(endpoint, monkeypatch, hang):
    model = embedder_at(endpoint.url)
    model.encode(["a"], False)
    endpoint.misbehave = lambda request: hang() if len(request["input"]) > 32 else None
    with monkeypatch.context() as patched, pytest.raises(TooSlow):
        patched.setattr(hosted, "_BATCH_TIMEOUT_SECONDS", 0.2)
        model.encode(["a"] * 64, False)

    assert len(model.encode(["a"] * 64, False)) == 64
    assert [len(request["input"]) for request in endpoint.requests[-2:]] == [32, 32]


@pytest.mark.parametrize("status", [400, 413])
def test_a_batch_that_is_too_large_shrinks_and_later_grows_back(endpoint, status):
    model = embedder_at(endpoint.url)
    endpoint.misbehave = lambda request: len(request["input"]) > 10 and (status, "{}")
    assert len(model.encode(["a"] * 64, False)) == 64

    endpoint.misbehave = lambda _: None
    model.encode(["a"] * 448, False)

    assert len(endpoint.requests[-1]["input"]) == 64
