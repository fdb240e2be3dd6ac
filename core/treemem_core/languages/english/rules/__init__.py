"""Plain statements in English."""

from treemem_core.languages.english.rules.clauses import ASKS_TO_REMEMBER, FICTION, amended, clauses, corrects
from treemem_core.languages.english.rules.reading import read, shape_of, spell, tense, words

__all__ = [
    "ASKS_TO_REMEMBER",
    "FICTION",
    "amended",
    "clauses",
    "corrects",
    "read",
    "shape_of",
    "spell",
    "tense",
    "words",
]
