"""Finds plain statements in English. This module implements the `Language` protocol of `languages.rules`."""

from treemem_core.languages.english.rules.clauses import (
    ASKS_TO_REMEMBER,
    FICTION,
    announces_correction,
    corrected_value,
    split_clauses,
)
from treemem_core.languages.english.rules.parsing import format_period, parse, shape_of, tense_of, value_words

__all__ = [
    "ASKS_TO_REMEMBER",
    "FICTION",
    "announces_correction",
    "corrected_value",
    "format_period",
    "parse",
    "shape_of",
    "split_clauses",
    "tense_of",
    "value_words",
]
