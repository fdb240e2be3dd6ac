"""Splits a query that asks several things, and recognises one that asks about the user as a whole."""

import re

from treemem_core.languages.terms import has_content_words, word_terms

MAX_QUESTIONS = 4
_QUESTION_WORD = r"(?:what|when|where|which|who|whose|why|how)\b"
_AUXILIARY_VERB = r"(?:is|are|was|were|do|does|did|has|have|can|will|should)"
_ONLY_COURTESY = re.compile(r"(?:thanks|thank you|please|谢谢)?\W*", re.IGNORECASE)
_BETWEEN_QUESTIONS = re.compile(
    # A question mark or a semicolon, with any "and" or "also" that follows it;
    r"[?？;；]\s*(?:(?:and|also)\b,?\s*|还有|另外|以及)?"
    # or a conjunction or a comma,
    rf"|(?:,? (?:and|also|plus) (?:also )?|, (?={_QUESTION_WORD}))"
    # provided that a new question begins after it.
    rf"(?={_QUESTION_WORD}|{_AUXILIARY_VERB} (?:i|we|you|he|she|they|my|our)\b)",
    re.IGNORECASE,
)
# Chinese often joins questions with no more than a comma, or with "and also".
_BETWEEN_CHINESE_CLAUSES = re.compile(r"[，,]\s*(?:还有|另外|以及)?|以及|还有(?!什么|哪|多少|几|谁)")
_CHINESE_QUESTION_WORD = re.compile(r"什么|哪|谁|多少|多久|几|怎|如何|吗|是否")
_QUESTION_CUE = re.compile(
    rf"\b{_QUESTION_WORD}|^{_AUXILIARY_VERB}\b|{_CHINESE_QUESTION_WORD.pattern}", re.IGNORECASE
)
# The speaker as the object or the subject of a whole question, and not as the owner of something.
_THE_USER = re.compile(
    r"\b(?:me|myself|the user|am i)\W*$|(?:关于我|[对于解]我|我是谁|我(?:的)?(?:什么|哪些|多少)|我自己|我吗)",
    re.IGNORECASE,
)
_MAX_TERMS_ABOUT_THE_USER = 2


def asks_about_the_user(query: str) -> bool:
    """Returns whether a query has the user for its only subject, as "tell me about myself" has."""
    if len(query) > 80 or not _THE_USER.search(query):
        return False
    return len(word_terms(query)) <= _MAX_TERMS_ABOUT_THE_USER or not has_content_words(query)


def split_questions(query: str) -> list[str]:
    """Returns the questions of a query that holds two to four of them and nothing else.

    Any other query, such as a pasted conversation, is returned whole, as the only item.
    """
    parts: list[str] = []
    for piece in map(str.strip, _BETWEEN_QUESTIONS.split(query)):
        if _ONLY_COURTESY.fullmatch(piece):
            continue
        clauses = [clause for clause in _BETWEEN_CHINESE_CLAUSES.split(piece) if clause]
        if clauses and all(_CHINESE_QUESTION_WORD.search(clause) for clause in clauses):
            parts += clauses
        else:
            parts.append(piece)
    if 1 < len(parts) <= MAX_QUESTIONS and all(_is_question(part) for part in parts):
        return parts
    return [query]


def _is_question(text: str) -> bool:
    return bool(_QUESTION_CUE.search(text)) and "\n" not in text and has_content_words(text)
