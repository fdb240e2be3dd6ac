from contextlib import nullcontext

import pytest

from peers.data import load
from peers.driver import Driver, evidence_share, latency
from peers.ratios import ratios
from peers.report import markdown


class Toy:
    """Finds turns by a shared word, and keeps a clock that only its own work moves."""

    routes = ("library",)

    def __init__(self):
        self.now, self.spaces = 0.0, {}

    def writer(self, space, route):
        return nullcontext(lambda turn: self.ingest(space, [turn]))

    def ingest(self, space, turns):
        self.now += 0.01 * len(turns) if self.spaces else 60  # a cold start
        self.spaces.setdefault(space, []).extend(turns)

    def search(self, space, query):
        self.now += 0.002
        return [[turn["label"]] for turn in self.spaces[space] if query in turn["text"].split()]


def conversation(texts, *questions):
    return {
        "turns": [{"label": f"T{number}", "text": text} for number, text in enumerate(texts)],
        "questions": [dict(zip(("text", "evidence", "sampled"), row, strict=True)) for row in questions],
    }


def measure(**arguments):
    conversations = [
        conversation(["red kayak", "blue tent"], ("kayak", ["T0"], False), ("tent", ["T0", "T1"], True)),
        conversation(["green sofa"], ("kayak", ["T0"], False)),
    ]
    toy = Toy()
    job = {"conversations": conversations, "writes": 7, "pause_seconds": 0}
    return Driver(toy, job, clock=lambda: toy.now).measure(**arguments)


def figures(write, rate, search):
    return {
        "write": {route: latency([ms / 1000]) for route, ms in write.items()},
        "ingest": {"turns_per_second": rate},
        "search": latency([search / 1000]),
        "quality": {"all": None, "sample": 0.5},
    }


SYSTEMS = {
    "treemem": figures({"kafka": 2, "api": 5}, 200, 20),
    "langgraph": figures({"library": 20}, 80, 30),
    "mem0": figures({"library": 40}, 25, 10),
    "hindsight": {"error": "no disk left"},
}


def test_latency_is_the_median_and_the_nearest_rank():
    seconds = [ms / 1000 for ms in range(100, 0, -1)]
    assert latency(seconds) == pytest.approx({"median_ms": 50.5, "p95_ms": 95, "count": 100})


def test_evidence_counts_once_and_only_among_the_first_ten():
    assert evidence_share([["a"], ["a", "b"], *[["other"]] * 8, ["c"]], ["a", "b", "c", "d"]) == 0.5


def test_warming_up_is_left_out_of_the_figures():
    result = measure()
    assert result["ingest"] == pytest.approx({"turns": 3, "seconds": 0.03, "turns_per_second": 100})
    assert result["write"]["library"] == pytest.approx({"median_ms": 10, "p95_ms": 10, "count": 7})
    assert result["search"] == pytest.approx({"median_ms": 2, "p95_ms": 2, "count": 3})


def test_each_conversation_is_searched_alone():
    assert measure()["quality"] == {"all": (1 + 0.5 + 0) / 3, "sample": 0.5}


def test_a_slow_system_is_asked_only_the_sample():
    result = measure(sample_only=True)
    assert (result["search"]["count"], result["quality"]) == (1, {"all": None, "sample": 0.5})


def test_each_ratio_is_against_the_fastest_peer_at_that_work():
    leads = ratios(SYSTEMS, ["langgraph", "mem0", "hindsight"])
    assert {work: (lead["peer"], round(lead["times"], 6)) for work, lead in leads.items()} == {
        "write_kafka": ("langgraph", 10),
        "write_api": ("langgraph", 4),
        "ingest": ("langgraph", 2.5),
        "search_median": ("mem0", 0.5),
        "search_p95": ("mem0", 0.5),
    }
    assert ratios(SYSTEMS, ["hindsight"]) == {}


def test_the_report_names_made_up_data_and_why_a_peer_failed():
    sizes = dict.fromkeys(("conversations", "turns", "questions", "sample", "writes", "pause_seconds"), 1)
    leads = {"ratios": ratios(SYSTEMS, ["mem0"]), "ratios_same_runtime": {}}
    text = markdown({"data": sizes | {"source": "made-up"}, "systems": SYSTEMS} | leads)
    for part in ("made-up", "| hindsight | failed |", "no disk left", "| batch ingest | 8.00× (mem0) |"):
        assert part in text


def test_made_up_data_is_seeded_and_its_evidence_answers_the_question():
    first, second = load(None, 2, sample=5)
    assert [first, second] == load(None, 2, sample=5)
    assert first["turns"] != second["turns"]
    assert sum(question["sampled"] for question in first["questions"] + second["questions"]) == 5
    turns = {turn["label"]: turn for turn in first["turns"]}
    for question in first["questions"]:
        (label,) = question["evidence"]
        assert turns[label]["speaker"] in question["text"]
        assert turns[label]["text"].split(" my ")[1].split()[0] in question["text"]
