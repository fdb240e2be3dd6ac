"""Reduces a short text to a plain form, in which two ways of saying one thing come out equal.

The form keeps every word that could matter, in its order: "Ana reports to Bruno" is not "Bruno reports to
Ana". It drops only fillers and inflections, and replaces the words that synonyms.py lists.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache

from treemem_core.consolidation.synonyms import FILLERS, MEANINGS, RELATIVES, TIME_WORDS
from treemem_core.languages.common_words import is_common
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS
from treemem_core.languages.terms import normalize, segment_chinese, terms

Words = tuple[str, ...]

CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yuan"}
# These can stand anywhere in a clause: "a peanut allergy" says what "allergic to peanuts" does.
_ATTRIBUTES = frozenset({"allergy", "price", "due", "name", "age"})
_MOVABLE = _ATTRIBUTES | TIME_WORDS
_JOINERS = frozenset({"and", "or", "but", ",", "if", "because", "except", "before", "after", "from", "until"})
# A note often leaves out its subject, as "Likes tea" does.
_VERBS_OF_THE_USER = frozenset({"like", "prefer", "want", "live", "have", "allergy", "fear", "speak"})
_MAX_PHRASE_WORDS = 4

_HAN = re.compile(r"[\u3400-\u9fff]+")
# A run of Chinese, a number with its sign, currency and unit, a word or an identifier, or one other mark.
_TOKEN = re.compile(
    r"[\u3400-\u9fff]+|'s\b|(?:(?<!\w)[-−])?[$€£¥]?[^\W\u3400-\u9fff]+(?:[.,:][0-9]+)*|[^\w\s]"
)
_AMOUNT = re.compile(r"([$€£¥]?)([0-9][0-9.,:]*)(mg|g|kg|km|cm|ml|am|pm|st|nd|rd|th)?")
_THOUSANDS_SEPARATOR = re.compile(r",(?=[0-9]{3}(?![0-9]))")
_CHINESE_DIGITS = dict(zip("一二三四五六七八九十两", [*range(1, 11), 2], strict=True))
_CHINESE_COUNT = re.compile(f"([{''.join(_CHINESE_DIGITS)}]?)[个只名位辆台条]")
_CONTRACTIONS = {
    "can't": "can not", "won't": "will not", "n't": " not", "'m": " am", "'re": " are", "'ve": " have",
    "'ll": " will", "'d": " would", "dont": "do not", "doesnt": "does not", "cant": "can not",
}  # fmt: skip
_CONTRACTION = re.compile(r"(?:\b(?:can't|won't|dont|doesnt|cant)|n't|'(?:m|re|ve|ll|d))\b", re.IGNORECASE)
# A plural is otherwise dropped, but "I have kids" is not "I have a kid".
_HAS_SEVERAL = re.compile(r"\bha(?:ve|s) (?:got )?(?=(?:[a-z]+[^\Ws]s|children)\b)", re.IGNORECASE)
_MONTHS = frozenset(
    "januari februari march april may june juli august september october november december".split()  # noqa: SIM905
)
_PERIODS = {"day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"}


def exact_form(text: str) -> Words:
    """Returns a text's words without case, punctuation, "the" and "an". An identifier keeps its case."""
    tokens = (token.lower() if token.isalpha() else token for token in _TOKEN.findall(text))
    return tuple(token for token in tokens if token not in ("the", "an") and not _is_punctuation(token))


def plain_words(text: str) -> Words:
    """Returns the meanings of a text's words, in order. "is" is kept, and "past" marks the past tense."""
    meanings = list(_meanings(list(_tokens(text))))
    words: list[str] = []
    for word, following in zip(meanings, [*meanings[1:], ""], strict=False):
        previous = words[-1] if words else ""
        if word in ("a", "/") and following in _PERIODS and any(map(is_number, words)):
            words.append("per")
        elif previous == "per":
            words[-1] = _PERIODS[word]
        elif word in RELATIVES and previous == "i" and _HAN.search(text):
            words[-1:] = ["my", word]
        elif (word in ("at", "in") and previous == "is") or (word, previous) == ("在", "i"):
            words.append("at")  # "I am at the doctor" is not "I am a doctor"
        elif not _is_filler(word, following):
            words.append(word)
    while words and words[-1] == ",":
        words.pop()
    verb = next((word for word in words if word != "not"), "")
    return ("i", *words) if verb in _VERBS_OF_THE_USER else tuple(words)


def plain_forms(words: Words) -> set[Words]:
    """Returns the forms of a statement. Two statements say the same if they share one.

    "Ana is my manager" has a second form, which is that of "My manager is Ana".
    """
    orders = [words]
    if words.count("is") == 1 and _JOINERS.isdisjoint(words) and "not" not in words:
        verb = words.index("is")
        if words[verb + 1 : verb + 2] in (("my",), ("our",)):
            orders.append(words[verb + 1 :] + words[:verb])
    return {form for order in orders if (form := _in_fixed_order(order))}


def listed_chinese_words(text: str) -> Iterator[str]:
    """Yields the meaning of each listed word of two or three characters, even inside a longer one."""
    for run in _HAN.findall(normalize(text)):
        for start in range(len(run) - 1):
            yield from MEANINGS.get(run[start : start + 3]) or MEANINGS.get(run[start : start + 2]) or ()


def is_number(word: str) -> bool:
    """Returns whether a plain word is an amount or a time of day, and not an identifier."""
    return bool(word) and word.lstrip("-−").replace(".", "").replace(":", "").isdecimal()


def _in_fixed_order(words: Words) -> Words:
    """Moves the attributes and times of a single clause to its end, and drops the words that they imply."""
    implied = {"is"}
    if "allergy" in words or "fear" in words:
        implied.add("have")
    if not set(CURRENCIES.values()).isdisjoint(words):
        implied.add("price")
    kept = [word for word in words if word not in implied]
    if not _JOINERS.isdisjoint(kept) or kept.count("not") > 1:
        return tuple(kept)
    times = [word for word in kept if word in TIME_WORDS]
    attributes = [word for word in kept if word in _ATTRIBUTES]
    rest = [word for word in kept if word not in _MOVABLE]
    if "not" in rest and attributes and kept[kept.index("not") + 1 :][:1] == attributes[:1]:
        rest.remove("not")
        attributes.insert(0, "not")
    return (*rest, *attributes, *times)


def _is_filler(word: str, following: str) -> bool:
    if word == "on":  # it matters in "on the box", and not in "on Monday"
        return following in TIME_WORDS or following in _MONTHS or is_number(following)
    if word == "a":
        return following not in ("few", "little", "")
    if word == "'s":
        return following in _ATTRIBUTES - {"allergy"}
    if word == "in" and is_number(following) and len(following) != 4:  # "in 5 days", but "in 2019"
        return False
    return word in FILLERS and (bool(following) or not word.isascii())


def _tokens(text: str) -> Iterator[str]:
    """Yields a text's words and marks. Each word is in lower case, unless it is an identifier."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    text = _CONTRACTION.sub(lambda match: _CONTRACTIONS[match[0].lower()], text)
    text = _HAS_SEVERAL.sub(r"\g<0>several ", text)
    for number, token in enumerate(_TOKEN.findall(text)):
        if _HAN.match(token):
            for word in segment_chinese(normalize(token)):
                yield from _chinese_parts(word)
        elif amount := _AMOUNT.fullmatch(token):
            currency, digits, unit = amount.groups()
            yield from filter(None, [_THOUSANDS_SEPARATOR.sub("", digits), CURRENCIES.get(currency), unit])
        elif token in ",.;。、":
            yield ","
        elif number and token.isupper() and token.lower() in FILLERS:  # the "A" of "plan A"
            yield token
        elif token == "?" or token == "/" or not _is_punctuation(token):
            yield token.lower() if token.isalpha() else token


def _chinese_parts(word: str) -> list[str]:
    """Splits two listed words that the segmenter has joined, such as "喝咖啡", and reads "两个" as 2."""
    if word in MEANINGS:
        return [word]
    if count := _CHINESE_COUNT.fullmatch(word):
        return [str(_CHINESE_DIGITS[count[1]])] if count[1] not in ("", "一") else []
    for cut in range(1, len(word)):
        head, tail = word[:cut], word[cut:]
        if (head in MEANINGS or head == "很") and (tail in MEANINGS or tail == "家"):
            return [head, tail]
    return [word]


def _meanings(tokens: list[str]) -> Iterator[str]:
    """Replaces each listed phrase by its meaning, the longest first, and any other word by its base form."""
    as_written, by_stem, start = _phrases(inflected=False), _phrases(inflected=True), 0
    while start < len(tokens):
        longest = _MAX_PHRASE_WORDS if _may_open_a_phrase(tokens[start]) else 1
        for stop in range(min(len(tokens), start + longest), start, -1):
            first, *rest = tokens[start:stop]
            if meaning := as_written.get(_key([first, *rest])):
                break
            if meaning := by_stem.get(_key([_base_form(first), *rest])):
                meaning = ["past", *meaning] if _is_past(first) else meaning
                break
        else:
            meaning = ["past", _base_form(first)] if _is_past(first) else [_base_form(first)]
        yield from meaning
        start = stop


def _may_open_a_phrase(token: str) -> bool:
    """Returns whether a listed phrase of several words could begin with this token. Few do."""
    return token in _first_words() or _base_form(token) in _first_words() or bool(_HAN.match(token))


@cache
def _first_words() -> frozenset[str]:
    phrases = [*_phrases(inflected=False), *_phrases(inflected=True)]
    return frozenset(phrase.split()[0] for phrase in phrases if " " in phrase)


@cache
def _phrases(inflected: bool) -> dict[str, list[str]]:
    """Returns the meanings by phrase. With `inflected`, the first word of a phrase is in its base form."""
    phrases = {}
    for phrase, meaning in MEANINGS.items():
        first, *rest = phrase.split()
        if not inflected:
            phrases[_key([first, *rest])] = meaning
        elif not (_is_past(first) or first.endswith(("s", "ing"))):  # "based" is no form of "base"
            phrases[_key([_base_form(first), *rest])] = meaning
    return phrases


def _key(words: list[str]) -> str:
    """Joins a phrase's words. Chinese has no spaces, so that a phrase is found however it was segmented."""
    return "".join(words) if all(map(_HAN.match, words)) else " ".join(words)


@lru_cache(maxsize=50_000)
def _base_form(word: str) -> str:
    """Returns an English word without its inflection. "manager" stays apart from "manage"."""
    if not (word.isascii() and word.isalpha() and word.islower()) or word in FILLERS or word in STOP_WORDS:
        return word
    if not is_common(word) and word not in MEANINGS and word.removesuffix("s") not in MEANINGS:
        return word  # it may be a name, and Roberts is not Robert
    stem = terms(word)[0]
    is_inflected = word.endswith(("s", "ed", "ing")) or word in IRREGULAR_FORMS
    return stem if is_inflected or len(word) - len(stem) <= 1 else word


def _is_past(word: str) -> bool:
    if word in IRREGULAR_FORMS:
        return word not in ("goes", "children", "feet", "men", "mice", "teeth", "women")
    return len(word) > 3 and word.endswith("ed") and not word.endswith("eed")


def _is_punctuation(token: str) -> bool:
    return len(token) == 1 and token not in "#%" and unicodedata.category(token)[0] in "PC"
