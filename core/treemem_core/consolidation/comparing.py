"""Decides whether two short texts say the same, contradict each other, or share a subject.

Vectors cannot decide the first two: "I have a cat" is closer to "I have a dog" than most texts are to their
own paraphrases. So those rest on the words, and vectors count only towards a shared subject.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from treemem_core.consolidation.synonyms import GRAMMAR_WORDS, TIME_WORDS
from treemem_core.consolidation.wording import (
    Words,
    exact_form,
    is_number,
    listed_chinese_words,
    plain_forms,
    plain_words,
)
from treemem_core.languages import rules
from treemem_core.languages.assertions import Assertion, relation
from treemem_core.languages.entities import entities
from treemem_core.languages.lexicon import STOP_WORDS
from treemem_core.languages.passages import PASSAGE_BYTES
from treemem_core.languages.tokens import is_chinese

# What it takes to share a subject: this share of the shorter text's subject words, and this cosine. A
# question needs less, since it often comes with its reasons.
_STATEMENTS_WITH_WORDS = 1 / 3, 0.66
_QUESTIONS_WITH_WORDS = 1 / 6, 0.6
# The cosines that are enough without words. One person's statements are close, whatever they are about.
_MIN_COSINE_OF_QUESTIONS = 0.78
_MIN_COSINE = 0.86
# What these refer to depends on the conversation, so equal words need not be about the same thing.
_POINTERS = frozenset(
    """
    he him his she her it its they them their this that these those there 他 她 它 他们 她们 这 那 这个 那个
    """.split()  # noqa: SIM905
)
# Words that come up whatever the subject is.
_GENERAL_WORDS = frozenset(
    """
    like prefer favourite want need use get go make take give tell know think say ask see find keep help
    good best new old much mani long thing time way tip idea anything something everything still now today
    one lot bit got write explain show tri look let well back thank hi hello hey ok okay yes sure question
    wonder 帮 帮我 给 做 去 来 说 问 看 想 好 一下 一点 一些 时候 事情 东西 问题 最近 今天 觉得 知道 告诉
    怎么办 能不能
    """.split()  # noqa: SIM905
)
_NO_SUBJECT = STOP_WORDS | GRAMMAR_WORDS | TIME_WORDS | _GENERAL_WORDS
_QUESTION_WORDS = frozenset(
    {"how", "what", "when", "where", "which", "who", "why", "can", "could", "吗", "怎么办"}
)
_WEEKDAYS = frozenset(word for word in TIME_WORDS if word.endswith("day"))
_UNSETTLED = frozenset({"past", "formerly", "maybe", "might", "sometimes", "?"})


@dataclass(frozen=True)
class Wording:
    """A text as it was said at some time, with all that comparing it needs. Each part is worked out once."""

    text: str
    said_at: datetime

    @cached_property
    def words(self) -> Words:
        """Returns its plain words, with dates in place of words such as "today". A long text has none."""
        return plain_words(self._dated) if len(self.text.encode()) <= PASSAGE_BYTES else ()

    @cached_property
    def forms(self) -> set[Words]:
        """Returns its forms. Two texts say the same if they share one."""
        forms = {("exactly", *exact) for exact in [exact_form(self._dated)] if exact}
        if _POINTERS.isdisjoint(self.words):
            # "I went for a run", said on two days, tells of two runs.
            day = (self.said_at.date().isoformat(),) if "past" in self.words else ()
            forms |= {form + day for form in plain_forms(self.words)}
        return forms

    @cached_property
    def outlines(self) -> set[Words]:
        """Returns its forms without their negations and values, which a text that contradicts it shares."""
        if not (_POINTERS | _UNSETTLED).isdisjoint(self.words):
            return set()
        masked = ("#" if index in self._values else word for index, word in enumerate(self.words))
        return plain_forms(tuple(word for word in masked if word != "not"))

    @cached_property
    def subject_words(self) -> frozenset[str]:
        """Returns the words that say what it is about."""
        words = [*self.words, *listed_chinese_words(self.text if self.words else "")]
        return frozenset(
            word for word in words if word not in _NO_SUBJECT and word[0].isalnum() and not is_number(word)
        )

    @cached_property
    def assertion(self) -> Assertion | None:
        """Returns what the rules of extraction read in it."""
        is_settled = self.words and _UNSETTLED.isdisjoint(self.words)
        return rules.assertion_of(self.text, self.said_at) if is_settled else None

    @property
    def values(self) -> list[str]:
        """Returns the amounts, times and days that it gives to something."""
        return [self.words[index] for index in self._values]

    @cached_property
    def template(self) -> Words:
        """Returns its words without those that hold a digit."""
        return tuple(word for word in self.words if not any(map(str.isdigit, word)))

    @property
    def is_question(self) -> bool:
        """Returns whether it asks something."""
        return "?" in self.words or not _QUESTION_WORDS.isdisjoint(self.words[:1] + self.words[-1:])

    @property
    def is_negated(self) -> bool:
        """Returns whether it says that something is not so."""
        return "not" in self.words

    @cached_property
    def _dated(self) -> str:
        return rules.with_absolute_dates(self.text, self.said_at)

    @cached_property
    def _values(self) -> list[int]:
        """Returns the indexes of its values. The number in "room 12 is booked" only names a room."""
        words, found = self.words, []
        for index, word in enumerate(words):
            is_predicate = index > 0 and words[index - 1] in ("is", "due", "price", "start", "end", "close")
            is_in_subject = "is" in words[index:] or not index
            has_unit = index + 1 < len(words) and words[index + 1] not in ("have", ",")
            is_amount = is_number(word) and has_unit and not is_in_subject and index > 1
            if is_amount or (is_predicate and (is_number(word) or word in _WEEKDAYS)):
                found.append(index)
        return found


def say_the_same(first: Wording, second: Wording) -> bool:
    """Returns whether two texts surely say the same."""
    return not first.forms.isdisjoint(second.forms)


def may_say_the_same(first: Wording, second: Wording) -> bool:
    """Returns whether nothing plainly tells two texts apart. An LLM's "same" counts only if this holds."""
    own, other = set(first.words), set(second.words)

    def marks(words: set[str]) -> set[str]:
        return {word for word in words if word in _POINTERS | _WEEKDAYS or any(map(str.isdigit, word))}

    if marks(own) != marks(other) or first.is_negated != second.is_negated:
        return False
    if is_chinese([first.text]) != is_chinese([second.text]):
        return True
    for one, another in ((first, second), (second, first)):
        if any(name.lower() not in another.text.lower() for name in entities(one.text)):
            return False
    # One word exchanged in the same sentence, or the same words in another order, is rarely a paraphrase.
    exchanged = sum(one != another for one, another in zip(first.words, second.words, strict=False))
    return own != other and not (len(first.words) == len(second.words) and exchanged == 1)


def contradict(earlier: Wording, later: Wording) -> bool:
    """Returns whether two texts probably cannot both be true."""
    if say_the_same(earlier, later):
        return False
    if not earlier.outlines.isdisjoint(later.outlines):
        if earlier.values == later.values:
            return earlier.is_negated != later.is_negated
        return not (earlier.is_negated or later.is_negated)
    # The rules would take a place's names in two languages for two places.
    if earlier.assertion and later.assertion and is_chinese([earlier.text]) == is_chinese([later.text]):
        return relation(later.assertion, earlier.assertion) == "replaces"
    return False


def share_a_subject(first: Wording, second: Wording, cosine: float | None) -> bool:
    """Returns whether two texts are about one thing. `cosine` is None if one has no vector."""
    shared = len(first.subject_words & second.subject_words)
    fewest = min(len(first.subject_words), len(second.subject_words))
    are_questions = first.is_question and second.is_question
    min_share, min_cosine = _QUESTIONS_WITH_WORDS if are_questions else _STATEMENTS_WITH_WORDS
    shares_words = shared > 0 and shared >= min_share * fewest
    if cosine is None or (shares_words and cosine >= min_cosine):
        return shares_words
    if are_questions or is_chinese([first.text]) != is_chinese([second.text]):
        return cosine >= _MIN_COSINE_OF_QUESTIONS
    return cosine >= _MIN_COSINE
