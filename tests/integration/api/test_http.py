import time

import httpx
import pytest

from support.deployment import cloud_event


def test_plain_http_writes_and_reads_its_write(http, space):
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # as `curl -d` sends it
    written = http.post(
        "/v1/remember", content=f'{{"space": "{space}", "text": "喝茶"}}', headers=form
    ).json()

    hits = http.post("/v1/recall", json={"space": space, "query": "茶", "after": written["position"]}).json()

    assert [(hit["id"], hit["text"]) for hit in hits["items"]] == [(written["id"], "喝茶")]


def test_a_claim_over_plain_http_answers_who_won(http, space):
    named = {"space": space, "task": "buy", "key": "order"}

    answers = [http.post("/v1/claim", json=named | {"attempt": attempt}).json() for attempt in "ab"]
    ended = http.post(
        "/v1/end_claim", json=named | {"attempt": "a", "state": "completed", "result": 7}
    ).json()
    status = http.post("/v1/claim_status", json=named | {"after": ended["position"]}).json()

    assert [answer["won"] for answer in answers] == [True, False]
    assert (status["state"], status["result"]) == ("completed", 7)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (rb'"text": "half \ud83d"', "lone surrogate"),
        (b'"text": "x", "metadata": {"n": NaN}', "NaN"),
        (b'"text": "x", "metadata": {"n": 18446744073709551616}', "beyond 64 bits"),
        (b'"text": "x", "metadata": ' + b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested too deep"),
        (rb'"text": "x", "\ud83d": 1', ""),
        (b'"text": "x", "importance": "0.5"', "importance"),
        (b'"text": "\xff"', "not JSON in UTF-8"),
        (b'"text": ', "JSON"),
        (b'"txet": "x"', "text: Field required"),
    ],
    ids=range(9),
)
def test_a_bad_body_is_refused_before_the_log_with_its_cause(http, memory, fields, cause):
    response = http.post("/v1/remember", content=b'{"space": "%s", %s}' % (memory.name.encode(), fields))

    assert (response.status_code, response.json()["error"]) == (422, "invalid_input")
    assert cause in response.json()["message"]
    assert memory.events(after="latest") == []


def test_append_takes_none_if_one_is_refused(http, memory):
    good = cloud_event(memory.name, content={"text": "good"})

    for bad, cause in [
        (good | {"data": {}}, "event 1: content: "),
        (good | {"type": "treemem.x.v9"}, "does not know"),
    ]:
        assert cause in http.post("/v1/append", json=[good, bad]).json()["message"]
    assert memory.events(after="latest") == []


@pytest.mark.parametrize("route", ["nodes", "events"])
def test_a_cursor_that_no_page_gave_is_refused(http, space, route):
    assert (
        http.post(f"/v1/{route}", json={"space": space, "cursor": "junk"}).json()["message"][:7] == "cursor:"
    )


def test_an_unknown_route_points_to_the_list_of_routes(http):
    response = http.post("/v1/memorise", json={})

    assert response.status_code == 404
    assert "/openapi.json" in response.json()["message"]


@pytest.mark.parametrize("body", [b" " * 1001, [b" " * 600] * 2], ids=["declared", "chunked"])
def test_a_request_past_its_limit_is_refused(deploy, body):
    deployment = deploy(max_request_bytes=1000)
    headers = {"Authorization": f"Bearer {deployment.tokens.issue('default')}"}

    response = httpx.post(f"{deployment.url}/v1/remember", content=body, headers=headers)

    assert response.status_code == 413
    assert "TREEMEM_MAX_REQUEST_BYTES" in response.json()["message"]


def test_a_token_past_its_rate_is_told_when_to_retry_and_the_client_does(deploy):
    deployment = deploy(max_requests_per_second=2)
    token = deployment.tokens.issue("default")
    deadline = time.monotonic() + 60
    with httpx.Client(base_url=deployment.url, headers={"Authorization": f"Bearer {token}"}) as client:
        while (response := client.post("/v1/spaces", json={})).is_success:
            assert time.monotonic() < deadline
        other = {"Authorization": f"Bearer {deployment.tokens.issue('default')}"}
        assert client.post("/v1/spaces", json={}, headers=other).is_success

    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    assert deployment.memory(token=token).remember("note").position.offset == 0
