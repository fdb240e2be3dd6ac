"""Learns which terms word a request to forget, so that the rest of a request can be taken for its subject."""

from collections import Counter, defaultdict

from reader.conversations import Conversation
from treemem_core.languages.terms import word_terms

# A term of the wording occurs in many requests, and much more often there than in statements.
_MIN_REQUESTS = 4
_MIN_RATIO = 4.0
# A term of the subject is in the statement to forget, or goes with statements of one category.
_MAX_SHARE_IN_TARGET = 0.1
_MAX_SHARE_OF_A_CATEGORY = 0.5
# A turn that is off the record also tells something, and has no target by which to tell those words apart.
_MIN_OFF_THE_RECORD = 15
_MIN_RATIO_OFF_THE_RECORD = 12.0


def request_terms(conversations: list[Conversation]) -> list[str]:
    """Returns the terms that are typical of requests, whatever their subject."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    turn_counts: Counter[str] = Counter()
    in_target: Counter[str] = Counter()
    categories: dict[str, Counter[str]] = defaultdict(Counter)
    for conversation in conversations:
        for turn in conversation.turns:
            terms = word_terms(turn["text"])
            counts[turn["kind"]].update(terms)
            turn_counts[turn["kind"]] += 1
            if turn["kind"] == "forget_request":
                target = conversation.statements[turn["target"]]
                in_target.update(terms & word_terms(conversation.turns[target.turn]["text"]))
                for term in terms:
                    categories[term][target.category] += 1

    def typical(kind: str, min_count: int, min_ratio: float) -> set[str]:
        floor = min_ratio * turn_counts[kind] / turn_counts["statement"]
        return {
            term
            for term, count in counts[kind].items()
            if count >= max(min_count, floor * counts["statement"][term])
        }

    def is_of_any_subject(term: str) -> bool:
        count = counts["forget_request"][term]
        return (
            in_target[term] <= _MAX_SHARE_IN_TARGET * count
            and max(categories[term].values()) <= _MAX_SHARE_OF_A_CATEGORY * count
        )

    wording = set(filter(is_of_any_subject, typical("forget_request", _MIN_REQUESTS, _MIN_RATIO)))
    return sorted(wording | typical("off_the_record", _MIN_OFF_THE_RECORD, _MIN_RATIO_OFF_THE_RECORD))
