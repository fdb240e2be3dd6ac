"""Inputs that are easy to crash on, or to take quadratic time over."""

import unicodedata
from datetime import UTC, date, datetime

import pytest

import parsers
from treemem_core.languages import dates, rules
from treemem_core.prompts.builder import without_own_output
from treemem_schemas.unicode import normalize_unicode

NOW = datetime(2024, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    ["I live in , not Paris", "I moved to , not Paris", "I work at , not Acme", "I prefer \t , not tea"],
)
def test_a_statement_that_lacks_its_value_is_at_most_a_note(text):
    assert rules.assertions(text, NOW) == []
    assert rules.assertion_of(text, NOW) is None
    assert rules.assertion_or_note(text, NOW).attribute == "note"


@pytest.mark.parametrize("weekday", ["ſunday", "frİday", "frıday"])
def test_a_weekday_with_a_lookalike_letter_is_no_date(weekday):
    assert rules.assertions(f"I visited Rome on {weekday}", NOW) == []


def test_since_on_the_last_day_of_the_calendar_stays_within_it():
    (period,) = dates.periods_asked("since 2020", dates.mentions("since 2020", date.max), date.max)

    assert date.fromordinal(period.end) == date.max


def test_the_previous_turn_is_read_once_however_many_corrections_follow():
    calls = []

    def before():
        calls.append(1)
        return "I like tea"

    assert rules.assertions("Make that 800. " * 100, NOW, None, before) == []
    assert len(calls) == 1


def test_only_a_long_run_of_combining_marks_is_normalized_in_pieces():
    ordinary, marks = "Ｃafe\u0301 한국어 ﬁ " * 50, "\u0301\u0316" * 32

    assert normalize_unicode("NFKC", ordinary) == unicodedata.normalize("NFKC", ordinary)
    assert normalize_unicode("NFKD", marks * 3) == ("\u0316" * 32 + "\u0301" * 32) * 3


@pytest.mark.parametrize("name", parsers.PARSERS)
def test_each_parser_in_the_benchmark_reads_every_shape_and_gives_the_same_result_twice(name):
    parser = parsers.PARSERS[name]
    for shape in parser.shapes:
        text = shape.text(160)

        assert parser.parse(text) == parser.parse(text)


def test_a_prompt_is_recognised_after_many_false_titles():
    noise = "# Task: " * 20_000

    assert without_own_output(f"{noise}\nx\n# Task: trip\n\n## Facts\n- a") == f"{noise}\nx"
