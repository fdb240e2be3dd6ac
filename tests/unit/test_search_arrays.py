import random
from types import SimpleNamespace

import numpy as np
import pytest

from treemem_core.search import matrix
from treemem_core.search.blocks import key_hash
from treemem_core.search.layout import sorted_live_rows
from treemem_core.search.packed_arrays import Column, PackedPostings
from treemem_core.search.scoring import _median


def unit_vectors(count, size=96):
    vectors = np.random.default_rng(1).normal(size=(count, size)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_a_matrix_that_outgrows_exact_numbers_keeps_its_cosines_and_its_gaps(monkeypatch):
    monkeypatch.setattr(matrix, "QUANTISED_FROM_ROWS", 200)
    vectors, stored = unit_vectors(300), matrix.VectorMatrix(96)
    stored.grow(100)
    stored.put(np.arange(1, 100), vectors[1:100])
    assert stored.cosines(vectors[5], 100)[1:] == pytest.approx(vectors[1:100] @ vectors[5], abs=1e-6)

    stored.grow(300)
    stored.put(np.arange(100, 299), vectors[100:299])
    cosines = stored.cosines(vectors[5], 300)

    assert np.flatnonzero(np.isnan(cosines)).tolist() == [0, 299]
    assert cosines[1:299] == pytest.approx(vectors[1:299] @ vectors[5], abs=0.005)
    assert stored.size_bytes < vectors.nbytes / 3


def test_an_order_that_is_kept_up_is_that_of_a_fresh_sort():
    class Previous:
        row_at, place_of = np.zeros(0, np.intp), ()

    chance, rows = random.Random(3), []
    for _ in range(40):
        for row in chance.sample(rows, min(len(rows), 2)):
            row["live"] = False
        for _ in range(chance.randrange(6)):
            rows.append({"live": True, "branch": chance.randrange(8), "created": chance.random(), "start": 0})
        columns = {
            name: np.array([row[name] for row in rows]) for name in ("live", "branch", "created", "start")
        }
        columns["live"] = columns["live"].astype(bool)
        Previous.row_at, Previous.place_of = sorted_live_rows(columns, Previous), rows[:]

        live = [number for number, row in enumerate(rows) if row["live"]]
        assert Previous.row_at.tolist() == sorted(live, key=lambda n: (rows[n]["branch"], rows[n]["created"]))


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_the_quick_median_is_numpy_s(count):
    values = unit_vectors(1, count)[0]

    assert _median(values.copy()) == pytest.approx(np.median(values))


@pytest.mark.parametrize("capacity", [0, 100])
def test_a_column_takes_no_memory_until_its_values_differ(capacity):
    column, expected, sizes = Column(np.uint8, capacity), [], []

    for more in ([], [300, 300], [], [300], [300, 7], [70_000], [7, 7]):
        column.extend_counts(np.array(more, int))
        expected += more
        sizes.append(column.size_bytes)
        assert column.values.tolist() == expected

    assert sizes == [0, 0, 0, 0, 2 * 5, 4 * 6, 4 * 8]


def test_a_uniform_column_that_has_outgrown_its_room_can_be_widened():
    column = Column(np.uint8, 2)

    for more in ([1, 1, 1], [300]):
        column.extend_counts(np.array(more))

    assert column.values.tolist() == [1, 1, 1, 300]


def test_a_keys_rows_are_found_in_order_however_the_blocks_were_split_and_sorted(monkeypatch):
    monkeypatch.setattr(PackedPostings, "_ROWS_PER_RUN", 4)
    rng, postings, expected, first_row = random.Random(1), PackedPostings(0), {key: [] for key in "abcde"}, 0
    for _ in range(30):
        size, keys = rng.randint(1, 10), sorted(rng.sample("abcd", rng.randint(1, 4)), key=key_hash)
        lists = [sorted(rng.choices(range(size), k=rng.randint(1, 6))) for _ in keys]
        heads = {"key": np.array([*map(key_hash, keys)]), "length": np.array([*map(len, lists)])}
        block = SimpleNamespace(rows=range(size), posting_lists=heads, postings=np.concatenate(lists))
        postings.add(block, first_row)
        for key, rows in zip(keys, lists, strict=True):
            expected[key] += [first_row + row for row in rows]
        first_row += size
        if rng.random() < 0.3:
            postings.sort()
    postings.sort()

    assert {key: postings.rows_with(key).tolist() for key in expected} == expected
