"""Learns which English words are common, so that a name can be told from them even in lower case."""

import re
from collections import Counter

from reader.conversations import Conversation
from treemem_core.languages.terms import terms

_MIN_CONVERSATIONS = 2
# Careful writers may never use a word such as "lol".
_MIN_CONVERSATIONS_OF_SLANG = 5
_WORD = re.compile(r"[A-Za-z]{3,}")
# A word that has a word before it, so that a capital says something.
_INNER_WORD = re.compile(r"(?<=[a-z] )[A-Za-z]{3,}")


def common_words(conversations: list[Conversation]) -> list[str]:
    """Returns the stems that several conversations use, and that careful writers mostly do not capitalise."""
    used_in: Counter[str] = Counter()
    lower_case_lead: Counter[str] = Counter()
    for conversation in conversations:
        texts = [turn["text"] for turn in conversation.turns]
        used_in.update({term for text in texts for word in _WORD.findall(text) for term in terms(word)})
        careful = [text for text in texts if text[0].isupper() and text[-1] in ".!?"]
        for word in {word for text in careful for word in _INNER_WORD.findall(text)}:
            lower_case_lead.update(dict.fromkeys(terms(word), 1 if word.islower() else -1))
    return sorted(
        term
        for term, count in used_in.items()
        if (count >= _MIN_CONVERSATIONS and lower_case_lead[term] > 0)
        or (count >= _MIN_CONVERSATIONS_OF_SLANG and lower_case_lead[term] == 0)
    )
