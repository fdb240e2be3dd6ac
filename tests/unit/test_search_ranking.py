"""The parts of ranking that avoid a loop over pairs give what that loop would."""

import random
from datetime import UTC, date, datetime

import numpy as np
import pytest

from treemem_core.search.index import IndexEntry
from treemem_core.search.memory_index import MemoryIndex
from treemem_core.search.query import parse_query
from treemem_core.search.scoring import _longest_overlaps
from treemem_schemas.position import Position

TODAY = date(2025, 3, 10)
SPEAKERS = ["ana lima", "ana costa", "ben", "will", "小雨"]


@pytest.mark.parametrize(
    ("text", "speakers", "subject"),
    [
        ("What did Ben tell Ana Lima's boss?", ["ben", "ana lima", "ana costa"], "what did tell boss?"),
        ("Is the banana on the bench?", [], "Is the banana on the bench?"),
        ("will it rain?", [], "will it rain?"),
        ("Where does Will live?", ["will"], "where does live?"),
        ("问问小雨喜欢的颜色", ["小雨"], "问问 喜欢的颜色"),
    ],
)
def test_a_speaker_is_named_by_whole_words_and_left_out_of_the_subject(text, speakers, subject):
    query = parse_query(text, SPEAKERS, TODAY)

    assert (query.speakers, query.subject) == (speakers, subject)


def test_dates_and_the_first_name_are_not_search_terms():
    query = parse_query("Ben yesterday tea, on 7 May 2024 Ana", SPEAKERS, TODAY)

    assert (set(query.terms), len(query.periods)) == ({"tea", "ana"}, 2)


def test_the_longest_overlap_is_the_longest_of_all_pairs():
    chance = random.Random(1)

    def periods(count):
        return [(first := chance.randrange(60), first + chance.choice([1, 1, 7, 30])) for _ in range(count)]

    for _ in range(100):
        mentioned, asked = periods(20), dict(sorted(periods(chance.randint(1, 12))))
        firsts, ends = np.array(mentioned).T

        overlaps = _longest_overlaps(
            firsts, ends, np.array([*asked]), np.maximum.accumulate([*asked.values()])
        )

        assert overlaps.tolist() == [
            max(0, *(min(end, asked[start]) - max(first, start) for start in asked))
            for first, end in mentioned
        ]


def superseded(node_id, by):
    fields = dict.fromkeys(IndexEntry._fields) | {"id": node_id, "superseded_by": by, "past": ()}
    return IndexEntry(**fields | {"created_position": Position.of(1, 0, 0), "at": datetime.now(UTC)})


def test_a_chain_of_successors_is_followed_to_its_end_even_after_it_grows_or_loops():
    index = MemoryIndex()
    index.put([superseded("a", "b"), superseded("b", "c")])
    assert [index.successor_ids(node_id) for node_id in "abcab"] == [["c"], ["c"], [], ["c"], ["c"]]

    index.put([superseded("c", "d")])
    assert [index.successor_ids(node_id) for node_id in "ba"] == [["d"], ["d"]]

    index.put([superseded("d", "b")])
    assert [index.successor_ids(node_id) for node_id in "ac"] == [["b"], ["c"]]
