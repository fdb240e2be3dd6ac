"""The LangGraph store, beside LangGraph's own."""

import asyncio
import random
from datetime import UTC, datetime
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, GetOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from support.waiting import until
from treemem import AsyncMemory, InvalidInput
from treemem.integrations.langgraph import TreememStore

LABELS = ["a", "ab", "a/b", "a%2Fb", "张三", "tasks", "line\nbreak", "long" * 100]
KEYS = ["k", "K", "", "a/b", "键", "%#", "k" * 600]
FILTERS = [
    None,
    {"n": 2},
    {"n": 2.0},
    {"n": {"$gt": 1, "$lte": 3}},
    {"n": {"$gte": "2"}},
    {"n": {"$lt": 2}, "colour": {"$ne": "red"}},
    {"colour": {"$eq": "红"}},
    {"colour": None},
    {"inner": {"flag": True}},
    {"inner": {"n": {"$gt": 2}}},
    {"list": [1, {"x": None}]},
    {"list": []},
]


@pytest.fixture
def store(memory):
    return TreememStore(memory)


def plain(item):
    return item and (item.namespace, item.key, item.value)


def keys(found):
    return [item.key for item in found]


def operations(seed, count):
    pick = random.Random(seed)
    namespaces = [tuple(pick.choices(LABELS, k=pick.randint(1, 3))) for _ in range(5)]
    namespaces += [(*namespace, "a") for namespace in namespaces[:2]]
    places = [(pick.choice(namespaces), pick.choice(KEYS)) for _ in range(16)]
    for _ in range(count):
        kind = pick.choices(["put", "delete", "get", "search", "list_namespaces"], [8, 2, 3, 5, 2])[0]
        namespace, key = pick.choice(places)
        if kind == "put":
            value = {"n": pick.randint(0, 4), "inner": {"flag": pick.random() < 0.5, "n": pick.random() * 4}}
            value |= pick.choice(
                [{}, {"colour": "red"}, {"colour": "红"}, {"list": [1, {"x": None}]}, {"": "\0"}]
            )
            yield kind, (namespace, key, value), {"index": pick.choice([None, False, ["colour"]])}
        elif kind == "search":
            prefix = namespace[: pick.randint(0, 2)]
            yield kind, (prefix,), {"filter": pick.choice(FILTERS), "limit": 100}
        elif kind == "list_namespaces":
            pattern = tuple(pick.choice([label, "*"]) for label in namespace)
            ends = pick.choice([{}, {"prefix": pattern[:2]}, {"suffix": pattern[-2:]}])
            page = {"offset": pick.randint(0, 1), "limit": pick.choice([2, 100])}
            yield kind, (), ends | page | {"max_depth": pick.choice([None, 1, 2])}
        else:
            yield kind, (namespace, key), {}


@pytest.mark.parametrize("seed, asynchronous", [(1, False), (2, True)])
def test_the_same_operations_give_what_in_memory_store_gives(store, seed, asynchronous):
    reference, found = InMemoryStore(), 0
    with asyncio.Runner() as runner:
        for step, (kind, arguments, options) in enumerate(operations(seed, 150)):
            # It would list a namespace that is empty, or that was only ever read.
            for empty in [namespace for namespace, held in reference._data.items() if not held]:
                del reference._data[empty]
            expected = getattr(reference, kind)(*arguments, **options)
            got = getattr(store, "a" * asynchronous + kind)(*arguments, **options)
            got = runner.run(got) if asynchronous else got
            if kind == "search":  # LangGraph promises no order
                got, expected = sorted(map(plain, got)), sorted(map(plain, expected))
            elif kind == "get":
                got, expected = plain(got), plain(expected)
            assert got == expected, (step, kind, arguments, options)
            found += bool(expected)
    assert found > 30


def test_pages_and_batches_are_as_in_memory_store_s(store):
    filling = [PutOp(("users", f"u{n % 3}"), f"k{n}", {"n": n}) for n in range(12)]
    pages = [SearchOp(("users",), {"n": {"$gt": 0}}, 5, offset) for offset in (0, 5, 10, 15)]
    place = ("users", "u0"), "k0"
    mixed = [PutOp(*place, None), PutOp(*place, {"n": -1}), GetOp(*place)]

    def outcome(one):
        one.batch(filling)
        paged = [list(map(plain, page)) for page in one.batch(pages)]
        return paged, list(map(plain, one.batch(iter(mixed)))), plain(one.get(*place))

    assert outcome(store) == outcome(InMemoryStore())


def test_a_query_finds_by_meaning_within_its_namespace_and_filter(store):
    store.put(("notes", "ana"), "van", {"text": "I drive an old van", "year": 2020})
    store.put(("notes", "ana"), "cat", {"text": "We adopted a kitten", "year": 2024})
    store.put(("notes", "ana"), "trip", {"text": "我下周去杭州出差", "year": 2025})
    store.put(("notes", "ana"), "hidden", {"text": "Which pet? A pet rabbit", "year": 2024}, index=False)
    store.put(("notes", "anabel"), "dog", {"text": "My pet is a dog", "year": 2024})
    ana = ("notes", "ana")

    found = store.search(ana, query="which pet?")

    assert (found[0].key, sorted(keys(found))) == ("cat", ["cat", "hidden", "trip", "van"])
    assert found[0].score > found[1].score
    assert (found[-1].key, found[-1].score) == ("hidden", None)
    assert [store.search(ana, query="which pet?", limit=1, offset=n)[0].key for n in range(4)] == keys(found)
    assert keys(store.search(ana, query="which pet?", filter={"year": {"$lt": 2024}})) == ["van"]
    assert keys(store.search((), query="杭州", limit=1)) == ["trip"]


def test_a_query_searches_the_chosen_fields_and_finds_equal_items_in_each_namespace(memory):
    store = TreememStore(memory, fields=["title"])
    store.put(("docs", "a"), "other", {"title": "Tax forms", "body": "oboe oboe"})
    for name in "abc":
        store.put(("docs", name), "same", {"title": "Oboe reeds", "body": "tax"})

    found = store.search(("docs",), query="oboe", limit=3)

    assert sorted(item.namespace[1] for item in found) == ["a", "b", "c"]
    assert {(item.key, item.score) for item in found} == {("same", found[0].score)}


def test_a_filter_reaches_past_the_first_hundred_hits(store):
    store.batch([PutOp(("n",), f"k{n}", {"text": "oboe reed", "near": True}, ["text"]) for n in range(120)])
    store.put(("n",), "far", {"text": "a long list of many things, with one oboe", "near": False}, ["text"])

    (found,) = store.search(("n",), query="oboe reed", filter={"near": False}, limit=1)

    assert found.key == "far" and found.score is not None


def test_an_item_is_gone_after_its_ttl_until_it_is_put_again(memory):
    store = TreememStore(memory, ttl={"default_ttl": 0.002, "refresh_on_read": False})
    store.put(("brief",), "k", {"text": "oboe"})
    store.put(("lasting",), "k", {"text": "oboe"}, ttl=None)

    until(lambda: store.get(("brief",), "k") is None)

    assert store.list_namespaces() == [("lasting",)]
    assert [len(store.search((), query=query)) for query in (None, "oboe")] == [1, 1]
    store.put(("brief",), "k", {"text": "flute"}, ttl=60)
    assert store.get(("brief",), "k").value == {"text": "flute"}


def test_a_read_renews_the_ttl_unless_it_is_told_not_to_or_may_not_write(store, memory, connect, issue):
    def node():
        return memory.get(key="k", path="store/a", after="latest")

    store.put(("a",), "k", {"n": 1}, ttl=1)
    before, item = node(), store.get(("a",), "k", refresh_ttl=False)
    until(lambda: (datetime.now(UTC) - before.updated_at).total_seconds() > 0.6)
    store.search(("a",), refresh_ttl=False)
    assert TreememStore(connect(token=issue("default", {"*": ["read"]}))).get(("a",), "k") == item
    assert node().expires_at == before.expires_at

    store.get(("a",), "k")

    assert node().expires_at > before.expires_at
    assert store.get(("a",), "k") == item


def test_items_stay_apart_from_the_space_s_other_memories(store, memory):
    store.put(("a",), "home", {"text": "I live in Oslo"})
    store.put(("a",), "large", {"text": "长" * 50_000})
    memory.observe("I moved to Lima")
    memory.remember("Supplier B: 3800", type="result", path="store/a", key="offer")
    memory.settle()

    assert [item.value["text"] for item in store.search(())] == ["I live in Oslo", "长" * 50_000]


def test_a_name_that_looks_like_a_card_number_is_not_masked(store):
    number = "4111111111111111"

    store.put(("users", number), number, {"text": "oboe"})

    (found,) = store.search(("users", number), query="oboe")
    assert plain(found) == (("users", number), number, {"text": "oboe"}) and found.score


def test_filters_that_in_memory_store_fails_on_compare_dates_and_pass_over_missing_fields(store):
    store.batch([PutOp(("a",), day, {"day": day}) for day in ("2025-01-31", "2025-02-01")])
    store.put(("a",), "none", {})

    assert keys(store.search(("a",), filter={"day": {"$gt": "2025-01-31"}})) == ["2025-02-01"]


def test_bad_input_is_refused_with_its_cause(store, stack):
    store.put(("a",), "k", {"n": 1})

    for cause, attempt in {
        "holds a datetime": lambda: store.batch(
            [PutOp(("a",), "k", {}), PutOp(("a",), "j", {"n": datetime.now(UTC)})]
        ),
        "TREEMEM_MAX_METADATA_BYTES": lambda: store.put(("a",), "k", {"text": "x" * 300_000}),
        "no operator '.in'": lambda: store.search(("a",), filter={"n": {"$in": [1]}}),
        "negative": lambda: store.search(("a",), offset=-1),
        "takes a Memory": lambda: TreememStore(AsyncMemory("a", **stack.client)),
    }.items():
        with pytest.raises(InvalidInput, match=cause):
            attempt()
    assert store.get(("a",), "k").value == {"n": 1}


class Visit(TypedDict):
    count: int


def test_a_compiled_graph_sees_what_another_process_s_graph_stored(connect):
    async def visit(state: Visit, *, store: BaseStore):
        last = await store.aget(("visits",), "ana")
        counted = {"count": last.value["count"] + 1 if last else 1}
        await store.aput(("visits",), "ana", counted)
        return counted

    builder = StateGraph(Visit).add_node(visit).add_edge(START, "visit")
    graphs = [builder.compile(store=TreememStore(connect())) for _ in range(2)]

    assert [asyncio.run(graph.ainvoke({"count": 0}))["count"] for graph in graphs * 2] == [1, 2, 3, 4]


def test_a_masked_value_is_logged_with_its_key_and_kind_but_not_the_value(store, caplog):
    card = "4111111111111111"
    store.batch([PutOp(("users",), key, {"text": text}) for key, text in (("drink", "tea"), ("pay", card))])
    store.put(("cards",), card, {"number": card})

    warnings = [record.getMessage() for record in caplog.records if record.name == "treemem"]
    assert [warning.partition(", which")[0] for warning in warnings] == [
        "the item 'pay' in the namespace ('users',) was stored with cards masked",
        "the item '[masked card]' in the namespace ('cards',) was stored with cards masked",
    ]
    assert card not in caplog.text
