"""Gives a Chinese span back the subject or the question that it leaves to its context."""

import re

from treemem_core.languages.entities import tag_chinese
from treemem_core.languages.lexicon import STOP_WORDS
from treemem_core.languages.standalone.chinese_pronouns import people, with_referents
from treemem_core.languages.standalone.context import Context, Passage

__all__ = ["says_nothing", "with_lost_subject", "with_question", "with_referents", "without_fillers"]

_FILLERS = re.compile(
    r"^(?:(?:对了|對了|但是|不过|不過|可是|所以|而且|另外|然后|然後|因为|因為"
    r"|其实|其實|话说|顺便说一?下|请?记住|嗯+|哈哈+|哎呀)[ ，,：:]*"
    r"|(?:还有|好的|那个|[哦噢啊哎唉额呃])[ ，,：:]+|但(?=我))+(?=\w)|(?:哈哈+|啊啊+)$"
)
_SENTENCE_END = re.compile(r"[。！？!?\n]")
_CLAUSE_END = re.compile(r"[，,；;]|(?<=[\u4e00-\u9fff]) +")
_PRONOUN = re.compile("[我俺咱他她佢你您]")
_PRONOUN_SUBJECT = re.compile("[我他她][们們]?(?![的家])")
# What can only come after a subject: an adverb, a preposition, 是 or 叫, or an age.
_OPENS_A_PREDICATE = re.compile(
    r"(?:现在|目前|今年|已经|刚|才|也|还|都|就|只|很|最|特别|一直|从小|平时|每天)*"
    r"(?:[在对對是叫姓属不没沒爱愛有会會读讀住]|喜[欢歡]|[0-9一二两三四五六七八九十]+[岁歲])"
)
_MAX_ANSWER_CHARS = 14
_MAX_ADDITION_CHARS = 10
_MAX_QUESTION_CHARS = 20
_ASKS = re.compile("什[么麼]|[啥哪谁誰咋]|[几幾](?!乎)|多[少大久]|[吗嗎]$")
_ASKS_LAST = re.compile(
    "(?:哪[里裡儿边]?|[谁誰]|(?<![干做为])(?:什[么麼]|啥)|多[少大久]钱?|[几幾](?P<unit>[岁歲楼年级个口点号]+))$"
)
_FINAL_PARTICLES = "？? 呀啊呢啦了"
_OPEN_OBJECT = re.compile("(?:[它牠][们們]?|[这那][个些])(?:的.{1,2})?[了啦啊]?$")
_MAX_EMPTY_WORDS = 2


def without_fillers(text: str) -> str:
    """Returns the text without the connectives and interjections at its ends."""
    return _FILLERS.sub("", text)


def with_lost_subject(text: str, context: Context) -> str | None:
    """Returns a span that has no subject, after that of the clauses before it, or else None."""
    if _PRONOUN.search(text) or not _OPENS_A_PREDICATE.match(text):
        return None
    *clauses, own_clause = _CLAUSE_END.split(_SENTENCE_END.split(context.before)[-1])
    if without_fillers(own_clause + text) != text and not _PRONOUN_SUBJECT.fullmatch(own_clause):
        return None  # in 医生说还是贫血, the span's own clause does not give its subject
    for clause in reversed([*clauses, own_clause]):
        clause = without_fillers(clause.strip())
        mentioned = list(people(Passage(clause, "own", None, None)))
        if mentioned:
            # With a second person in the clause, the span could be about that one.
            first = mentioned[0]
            rest = clause[first.stop :]
            is_subject = (
                first.start == 0 and (not rest or _begins_with_a_predicate(rest)) and not rest.endswith("的")
            )
            is_alone = len(mentioned) == 1 and not _PRONOUN.search(rest)
            return first.words + text if first.words and is_subject and is_alone else None
        if pronoun := _PRONOUN_SUBJECT.match(clause):
            is_alone = not _PRONOUN.search(clause, pronoun.end()) and not re.search("[只个個条]", clause)
            return (
                pronoun[0] + text if is_alone and _begins_with_a_predicate(clause[pronoun.end() :]) else None
            )
        if clause and not _OPENS_A_PREDICATE.match(clause):
            break
    return None


def with_question(text: str, context: Context) -> str | None:
    """Returns a short answer together with the previous turn's question, or None if the span is not one."""
    if len(text) > _MAX_ANSWER_CHARS or len(context.before) > 3 or _PRONOUN.search(text):
        return None
    if not context.earlier or context.earlier[0].voice == "own":
        return None
    last = context.earlier[0].text.strip()
    sentence = _SENTENCE_END.split(last.rstrip("？?"))[-1]
    *others, question = _CLAUSE_END.split(sentence)
    asks_twice = any(map(_ASKS.search, others))
    question = without_fillers((sentence if asks_twice else question).strip()).rstrip(_FINAL_PARTICLES)
    is_question = last.endswith(("？", "?")) or _ASKS.search(question)
    if not is_question or not 3 <= len(question) <= _MAX_QUESTION_CHARS or "我" in question:
        return None
    if _is_a_sentence(text):
        return None
    if len(text) > _MAX_ADDITION_CHARS and not _ASKS.search(question.rstrip("吗嗎")):
        return None  # what follows a yes or a no is mostly a statement of its own
    question = re.sub("[你您妳]", "我", question)
    context.take_from(context.earlier[0])
    # A Chinese question word stands where its answer will.
    asked = _ASKS_LAST.search(question)
    if asked and asked.start() and not asks_twice and not _begins_with_a_predicate(text):
        unit = asked["unit"] or ""
        return (
            question[: asked.start()] + text + (unit if text[-1] in "0123456789一二三四五六七八九十" else "")
        )
    return f"{question}？{text}"


def says_nothing(text: str) -> bool:
    """Returns whether a text with an open pronoun means nothing without it, as 我很喜欢这个 does."""
    open_object = _OPEN_OBJECT.search(text)
    if not open_object:
        return False
    words = tag_chinese(text[: open_object.start()])
    tags = [tag for word, tag in words if word not in STOP_WORDS and tag != "d"]
    return len(tags) <= _MAX_EMPTY_WORDS and all(tag[0] in "va" for tag in tags) and "是" not in text


def _is_a_sentence(text: str) -> bool:
    """Returns whether a text has a subject of its own: a person, or a noun and then what happened to it."""
    if len(text) > 4 and any(found.start == 0 for found in people(Passage(text, "own", None, None))):
        return True
    return "了" in text and tag_chinese(text)[0][1].startswith("n")


def _begins_with_a_predicate(text: str) -> bool:
    """Returns whether a text begins with a verb, an adverb or a preposition, and not with a noun."""
    return bool(_OPENS_A_PREDICATE.match(text)) or (
        bool(text) and tag_chinese(text[:8])[0][1] in ("v", "d", "p")
    )
