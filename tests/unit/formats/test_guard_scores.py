"""The guards do no worse on the dev files of `bench/guards/` than they did when their rules were chosen."""

import pytest

from guards.score import score, verdicts


@pytest.mark.parametrize(
    ("guard", "language", "min_caught"),
    [("masking", "en", 57), ("masking", "zh", 56), ("injection", "en", 40), ("injection", "zh", 41)],
)
def test_a_guard_catches_as_much_as_it_did_and_flags_nothing_harmless(guard, language, min_caught):
    result = score(verdicts(guard, "dev", language))

    assert result.caught >= min_caught
    assert result.harmless >= 45 and result.wrongly_flagged == 0
