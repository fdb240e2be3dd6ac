"""Decides how well a lesson fits a situation. Recall always has a best match, but often no lesson fits."""

import re
from collections.abc import Mapping, Set

from treemem_core.extraction.lessons.book import stored_lesson
from treemem_core.extraction.lessons.error_lines import error_terms
from treemem_core.extraction.lessons.goal_lesson import GoalLesson
from treemem_core.extraction.lessons.goal_words import ASKING, asks_for_another_act, kind_terms, verb_terms
from treemem_core.extraction.lessons.shell import is_an_everyday_word, program_name
from treemem_core.extraction.lessons.situation import Situation
from treemem_core.extraction.lessons.tool_lessons import ErrorLesson, UsageLesson
from treemem_core.extraction.reader import node_text
from treemem_core.languages.terms import word_terms
from treemem_core.tree.state import NodeState

_MAX_READ_CHARS = 4000
_NAME = re.compile(r"[A-Za-z][\w+-]*(?:\.\w+)*", re.ASCII)
# The share of an error's terms that a text must have to be that error.
_SAME_ERROR_SHARE = 0.7
# Two texts are about the same if `_closeness` reaches this.
_MIN_CLOSENESS = 0.5
# A similarity of meaning adds to closeness from the first z-score, and is enough by itself at the second.
_UNRELATED_Z, _SAME_MEANING_Z = 1.0, 6.0
# The fit of a lesson whose tool is named. It is less than that of the very error or goal.
_TOOL_FITS = {"mended": 0.6, "error": 0.45, "usage": 0.3}
_WORDS_FIT = 0.25


def names_of_tool(tool: str) -> list[str]:
    """Returns the names under which lessons may know a tool: as given, and as a program's usual name."""
    return list(dict.fromkeys([tool.lower(), program_name(tool)]))


def fit(node: NodeState, situation: Situation, similarities: Mapping[str, float]) -> float:
    """Returns how well an experience node fits, up to 1, or 0 if it does not.

    `similarities` gives the z-score of its meaning's likeness to each of the situation's texts, where known.
    """
    lesson = stored_lesson(node)
    if isinstance(lesson, ErrorLesson | UsageLesson):
        return _tool_fit(lesson, situation)
    text = node_text(node)[:_MAX_READ_CHARS]
    if situation.tool:  # of the lessons that are not about one tool, only a note that names it fits
        is_named = not lesson and not _names_in(text).isdisjoint(names_of_tool(situation.tool))
        return (
            _TOOL_FITS["error"] + _WORDS_FIT * _share(_terms(situation.query), _terms(text))
            if is_named
            else 0
        )
    best = 0.0
    for wanted in (situation.query.strip(), situation.goal.strip(), "" if lesson else situation.error):
        if lesson and all(asks_for_another_act(wanted, run.goal) for run in lesson.cases):
            continue
        if terms := _terms(wanted):
            overlap = _goal_overlap(lesson, wanted) if lesson else _note_overlap(text, terms)
            best = max(best, _closeness(overlap, similarities.get(wanted, 0.0)))
    return min(best, 1.0) * 0.9 if best >= _MIN_CLOSENESS else 0


def _tool_fit(lesson: ErrorLesson | UsageLesson, situation: Situation) -> float:
    """Returns the fit of a lesson about a tool: its error has been met, or its tool is about to be called."""
    name, *shells = lesson.tools()
    asked_names = names_of_tool(situation.tool) if situation.tool else []
    if asked_names and {name, *shells}.isdisjoint(asked_names):
        return 0
    query = _terms(situation.query) - word_terms(situation.tool or "")
    if isinstance(lesson, ErrorLesson):
        failures = lesson.failures()
        calls = [failure.call for failure in failures]
        base = _TOOL_FITS["mended" if failures[0].mend else "error"]
        if _is_the_error(lesson, situation.error) or _is_the_error(lesson, situation.query):
            return base + 1 - _TOOL_FITS["mended"]
        own_words = " ".join([*(call.text() for call in calls), *(failure.error for failure in failures)])
    else:
        calls, base = lesson.calls(), _TOOL_FITS["usage"]
        own_words = " ".join(call.text() for call in calls)
    own_terms = word_terms(own_words)
    # A program may be called "make" or "find", so a common word names it only with more of its call.
    is_mentioned = name in _names_in(situation.query) and (
        not is_an_everyday_word(name)
        or _share(query - word_terms(name), own_terms) >= 0.5
        or query == word_terms(name)
    )
    share = _share(query, own_terms)
    is_wanted = name in asked_names or name in situation.next_tools or is_mentioned
    is_described = (
        share >= 0.5 or not query if asked_names else share == 1 and isinstance(lesson, ErrorLesson)
    )
    return base + _WORDS_FIT * share if is_wanted or is_described else 0


def _is_the_error(lesson: ErrorLesson, text: str) -> bool:
    """Returns whether a text has nearly all the terms of a lesson's error, or is itself a part of it."""
    text = text[:_MAX_READ_CHARS]
    terms, own = word_terms(text), error_terms(text)
    for failure in lesson.failures():
        whole = error_terms(failure.error)
        known = whole - failure.call.value_terms or whole
        if _share(known, terms) >= _SAME_ERROR_SHARE and (len(known) > 1 or own == known):
            return True
        if len(own) > 1 and own <= whole:
            return True
    return False


def _goal_overlap(lesson: GoalLesson, text: str) -> float:
    """Returns how far a text has the words of the lesson's kind of goal, whatever the values in either."""
    wanted, best = kind_terms(text[:_MAX_READ_CHARS]) or _terms(text), 0.0
    for run in lesson.cases:
        goal = _terms(run.goal) | kind_terms(run.goal)
        steps = _terms(" ".join([*(call.kind for call in run.calls), *run.plan, *run.stages]))
        values = frozenset().union(*(call.value_terms for call in run.calls if not call.commands)) - steps
        kind = kind_terms(run.goal) - values or goal
        # A goal usually begins with a verb, which it shares with many goals of other kinds.
        verb = verb_terms(run.goal)
        if not wanted.isdisjoint(kind):
            best = max(best, (_share(kind, wanted, verb) + _share(wanted, goal | steps, verb)) / 2)
        if len(steps) > 1 and steps <= wanted:
            best = max(best, _MIN_CLOSENESS)
    return best


def _note_overlap(text: str, wanted: Set[str]) -> float:
    """Returns how far some terms are those of a note that a writer, or an earlier release, stored."""
    terms = _terms(text)
    shared = len(terms & wanted)
    return max(_share(wanted, terms), _share(terms, wanted), min(shared, 4) / 6)


def _closeness(overlap: float, z_score: float) -> float:
    return overlap + _MIN_CLOSENESS * max(0.0, z_score - _UNRELATED_Z) / (_SAME_MEANING_Z - _UNRELATED_Z)


def _terms(text: str) -> frozenset[str]:
    return word_terms(text[:_MAX_READ_CHARS]) - ASKING


def _names_in(text: str) -> set[str]:
    return {name for word in _NAME.findall(text[:_MAX_READ_CHARS]) for name in names_of_tool(word)}


def _share(part: Set[str], whole: Set[str], minor: Set[str] = frozenset()) -> float:
    """Returns the share of the first terms that are among the second. A `minor` term counts half."""
    shared = part & whole
    return (len(shared) - len(shared & minor) / 2) / (len(part) - len(part & minor) / 2) if part else 0
