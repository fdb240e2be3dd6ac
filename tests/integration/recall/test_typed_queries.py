"""Search finds what people type, and its filters take operators."""

import httpx
import pytest

from treemem import InvalidInput

FOUND_BY = {
    "我在台北买了电脑": ["電腦", "臺北"],
    "她喜歡喝烏龍茶": ["乌龙茶"],
    "李明喜欢滑雪": ["Li Ming", "Ming Li"],
    "Wang Xiaofang plays chess": ["王晓芳"],
    "Ich habe zwei Katzen": ["Katze"],
    "Trabajamos en Sevilla": ["trabajo"],
    "Он читает книги": ["книга", "читать"],
    "Call the vet on 07700 900123": ["07700900123", "+44 7700 900123"],
    "手机号13812345678": ["138 1234 5678", "138-1234-5678"],
    "Office: (555) 010-4477": ["5550104477"],
    "Invoice INV20419B is overdue": ["20419", "overdue \ud83d"],
}
PRODUCTS = {
    "pen": {"price": 2, "colour": "red", "added": "2025-01-05"},
    "mug": {"price": 9.0, "colour": "blue", "added": "2025-03-01"},
    "lamp": {"price": 40, "colour": "red", "sale": True},
    "rug": {"price": "ask", "size": {"w": 2, "gt": 3}},
    "rule": {"limit": {"gt": 5}, "or": [{"a": 1}]},
    "clock": {"limit": 8},
}


def test_each_text_is_found_however_its_words_are_typed(deployment):
    memory = deployment.memory()
    for text in [*FOUND_BY, "I care about the garden"]:
        memory.remember(text)
    deployment.fold()

    for text, queries in [*FOUND_BY.items(), (None, ["career", "\ud83d"])]:
        for query in queries:
            assert [hit.text for hit in memory.recall(query)] == ([text] if text else []), ascii(query)
    body = b'{"space": "alice", "query": "vet \\udc36"}'
    headers = {"Authorization": f"Bearer {deployment.token}", "Content-Type": "application/json"}
    assert len(httpx.post(f"{deployment.url}/v1/recall", content=body, headers=headers).json()["items"]) == 1


def test_a_traditional_query_names_a_time(deployment):
    memory = deployment.memory()
    memory.observe("上週去了高雄", at="2025-03-20")
    deployment.fold()

    assert "上週 (2025-03" in memory.context("高雄").text


def test_a_key_or_an_id_finds_its_node_first(deployment):
    memory = deployment.memory()
    airport = memory.remember("Gatwick", key="home_airport")
    memory.remember("The home airport question, the airport at home")
    deployment.fold()

    for query in ("home_airport", "HOME_AIRPORT ", airport.id, airport.id[:6], f"[{airport.id[:6]}]"):
        assert memory.recall(query)[0].id == airport.id
    assert airport.id in [hit.id for hit in memory.recall("which airport?")]


def test_a_filter_on_metadata_takes_operators_and_still_matches_a_stored_object(deployment):
    memory = deployment.memory()
    for name, metadata in PRODUCTS.items():
        memory.remember(f"product {name}", metadata=metadata)
    deployment.fold()

    for metadata, names in [
        ({"price": {"$gt": 2}}, "lamp mug"),
        ({"price": {"gte": 2, "lt": 40}}, "mug pen"),
        ({"price": {"$lte": 9}, "colour": "red"}, "pen"),
        ({"price": {"$eq": 9}}, "mug"),
        ({"price": 9}, ""),
        ({"colour": {"ne": "red"}}, "clock mug rug rule"),
        ({"price": {"$in": [2, "ask"]}}, "pen rug"),
        ({"price": {"$in": []}}, ""),
        ({"added": {"$gte": "2025-02"}}, "mug"),
        ({"sale": {"$gt": 0}}, ""),
        ({"$or": [{"colour": "blue"}, {"$and": [{"colour": "red"}, {"price": {"$gt": 10}}]}]}, "lamp mug"),
        ({"or": [{"colour": "blue"}, {"limit": 8}]}, "clock mug"),
        ({"price": {"$or": [{"$lt": 3}, {"$gt": 30}]}}, "lamp pen"),
        ({"size": {"w": 2, "gt": 3}}, "rug"),
        ({"limit": {"gt": 5}}, "rule"),
        ({"limit": {"$gt": 5}}, "clock"),
        ({"or": [{"a": 1}]}, "rule"),
    ]:
        hits = memory.recall("product", metadata=metadata)
        assert " ".join(sorted(hit.text.split()[1] for hit in hits)) == names, metadata


def test_a_wrong_filter_is_refused_even_by_an_empty_space(deployment):
    for metadata, cause in [
        ({"price": {"$regex": "a"}}, r"no operator '\$regex'; there are \$eq"),
        ({"$not": {"a": 1}}, r"not '\$not'"),
        ({"$or": [{"price": {"$near": 1}}]}, r"no operator '\$near'"),
        ({"$or": {"a": 1}}, "takes a list"),
        ({"price": {"$in": 3}}, "takes a list"),
        ({"price": {"$gt": [1]}}, "takes a number"),
        ({"$or": [{"price": {"$gt": number}} for number in range(200)]}, "at most 100 operators"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            deployment.memory().recall("product", metadata=metadata)


def test_path_agent_and_min_score_filter_before_the_limit(deployment):
    planner, buyer = deployment.memory(agent="planner"), deployment.memory(agent="buyer")
    for number in range(40):
        planner.remember(f"tea order {number}", path="shopping")
    deep = buyer.remember("a passing note on tea, among other things", path="shop/drinks")
    deployment.fold()

    assert [hit.id for hit in planner.recall("tea order", 1, path="shop")] == [deep.id]
    assert [hit.id for hit in planner.recall("tea order", 1, agent="buyer")] == [deep.id]
    assert planner.recall("tea", agent="nobody") == []
    assert [node.id for node in planner.nodes(agent="buyer")] == [deep.id]
    assert [node.id for node in planner.nodes(agent="buyer", as_of=deep.position)] == [deep.id]
    best, second = planner.recall("tea order 7", 2, touch=False)
    assert [hit.id for hit in planner.recall("tea order 7", min_score=second.score + 0.01)] == [best.id]


def test_a_writers_own_summary_is_ranked_as_any_memory_whatever_its_path(deployment):
    memory = deployment.memory()
    summary = memory.remember("The revenue report for Norway", type="summary", path="summaries/q3")
    for number in range(40):
        memory.remember(f"Report {number} was filed")
    deployment.fold()

    assert memory.recall("revenue report")[0].id == summary.id
