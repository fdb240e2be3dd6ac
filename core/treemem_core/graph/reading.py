"""Reads what one node says about entities. The result depends on no other node."""

import re
from collections.abc import Iterator
from datetime import datetime

from treemem_core.graph import chinese, english
from treemem_core.graph.chinese_senses import with_verb_repeated
from treemem_core.graph.mentions import is_name
from treemem_core.graph.names import name_key
from treemem_core.graph.relation_types import role_statement, statement_of
from treemem_core.graph.statements import USER, NodeGraph, Reference, Statement
from treemem_core.graph.voice import Voice
from treemem_core.languages import local_time, rules
from treemem_core.languages.assertions import Clause
from treemem_core.languages.chinese import rules as chinese_rules
from treemem_core.languages.chinese.simplify import simplify
from treemem_core.languages.english import rules as english_rules
from treemem_core.languages.entities import entities
from treemem_core.languages.html import is_page
from treemem_core.languages.own_words import own_words
from treemem_core.languages.passages import sentences
from treemem_core.prompts.screening import awaits_quarantine
from treemem_core.search.readable import own_text, readable
from treemem_core.tree.documents import is_passage
from treemem_core.tree.state import NodeState
from treemem_schemas.attachments import IMAGE_TEXT_KEY
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.triples import Triple, triples_in

READ_CHARS = 4000
"""How much of a node's text is read."""
_MAX_SENTENCE_CHARS = 500
_MAX_STATEMENTS = 64
# These nodes restate others, or tell of what has not happened yet.
_ATTACHMENT = re.compile(r"\[[\w.+/-]{1,80};sha256:[0-9a-f]{64}\]")
_UNREAD_TYPES = ("summary", "experience", "goal")

# The time to read a chain of roles grows faster than its length, so a longer text is taken for a name.
_MAX_REFERENCE_CHARS = 100
_HAN = re.compile(r"[\u3400-\u9fff]")
_CHINESE_GRAMMAR = re.compile("[的是在了我他她和叫向住]")
# The dot of "Dr. Lee". It comes first in the pattern, so that the search skips all other characters.
_DOT_OF_A_TITLE = re.compile(r"\.(?= )(?:(?<=\b(?:Mr|Ms|Dr|St).)|(?<=\bMrs.)|(?<=\bProf.))")
_END_CHARS = 20  # how much of a sentence's end is searched for a question mark or trailing symbols
_TRAILING_SYMBOLS = re.compile(r"[^\w?？)）\"”]+$")
_LIST_MARK = re.compile(r"^[-*•#>]+ ")
_TAKEN_BACK = re.compile(
    r"(?:[.,!]|\bi'?m|\bi was|\blol) (?:kidding|joking)\b|\bj/k\b|\bjust a joke\b|逗你|说着玩|才怪",
    re.IGNORECASE,
)
_UNREAL = re.compile(
    r"\b(?:would|could|should|not true|false that|rumou?r)\b|打算|计划|准备|[想要将会][去到搬和跟]"
)


def read_node(node: NodeState) -> NodeGraph:
    """Returns the relations and aliases that a node states, and the other names that it mentions."""
    content, text = node.content or {}, own_text(node)
    if not text or node.type in _UNREAD_TYPES or (node.key or "").startswith(IMAGE_TEXT_KEY):
        return NodeGraph([], [])
    if awaits_quarantine(node):
        return NodeGraph([], [])
    voice, triples = _voice(node), triples_in(content.get("metadata"))
    # An edit of the text leaves the metadata as it was, so the triples count only beside their own text.
    if len(triples) == 1 and not node.is_extracted and triples[0].sentence() == text:
        *implied, statement = _statements_of(triples[0], voice)
        return NodeGraph([*implied, statement._replace(given=triples[0])], [])

    text = text[:READ_CHARS]
    if "<" in text and is_page(text):  # parsing a page is slow, and only search does it
        return NodeGraph([], [])
    text = _ATTACHMENT.sub("", readable(text, node.layer))
    if triples and node.is_extracted:
        statements = [one for triple in triples for one in _statements_of(triple, voice)]
    else:
        said_at = local_time.said_at(node.at, node.utc_offset, None)
        statements = _statements_in(text, voice, None if node.is_extracted else said_at)
    statements = list(dict.fromkeys(statements))[:_MAX_STATEMENTS]

    names = content.get("entities") or []
    if not names and (node.layer == "memory" or node.source == "user" or is_passage(node)):
        names = entities(text)
    stated = {name_key(one.name) for one in NodeGraph(statements, []).references() if one.name}
    others = [name for name in names if not any(_overlap(name_key(name), key) for key in stated)]
    return NodeGraph(statements, [Reference(name) for name in others if is_name(name, text)])


def _overlap(name: str, other: str) -> bool:
    """Returns whether two names of one text are the same words, cut in different places."""
    if name.isascii():
        name, other = f" {name} ", f" {other} "
    return name in other or other in name


def read_reference(text: str, voice: Voice | None = None) -> Reference:
    """Reads how a caller names an entity: "Ana", "me", "my cousin Alex" or 安娜的经理."""
    if len(text) > _MAX_REFERENCE_CHARS:
        return Reference(text.strip())
    voice = voice or Voice(USER, USER)
    if _HAN.search(text) and (found := chinese.reference_in(simplify(text), voice)):
        found = _as_written(found, text)
    else:
        found = english.reference_in(text, voice) if text != "US" else None
    if found and (found.role or found in (voice.speaker, voice.user)):
        return found
    owner, mark, role = text.replace("’", "'").partition("'s ")
    if mark and not owner.istitle() and (found := english.reference_in(owner.title() + mark + role, voice)):
        return found if found.role else Reference(text)
    return Reference(text.strip())


def _voice(node: NodeState) -> Voice:
    """Returns who "I" and "the user" are. In a document, a tool's result or a page, they are nobody."""
    if node.source in UNTRUSTED_SOURCES or is_passage(node):
        return Voice(None)
    name = ((node.content or {}).get("speaker") or "").strip()
    named = Reference(name) if name and name_key(name) != USER.name else None
    is_users = node.source == "user" and node.role in (None, "user")
    return Voice(named or (USER if is_users else None), (named or USER) if node.layer == "memory" else None)


def _statements_of(triple: Triple, voice: Voice) -> list[Statement]:
    """Returns what the phrases of a triple take for granted, and then the triple's own statement."""
    subject, other = read_reference(triple.subject, voice), read_reference(triple.object, voice)
    implied = [
        role_statement(one, one.role, one.owner)
        for end in (subject, other)
        for one in end.with_owners()
        if one.name and one.owner
    ]
    return [*implied, statement_of(subject, triple.relation, other)]


def _statements_in(text: str, voice: Voice, said_at: datetime | None) -> list[Statement]:
    """Returns what a text states in earnest and in its own words. With `said_at`, dates in it are read."""
    text = _DOT_OF_A_TITLE.sub("", own_words(text))
    statements = list(_statements_at_face_value(text, voice, said_at))
    return [] if statements and _is_not_in_earnest(text) else statements


def _is_not_in_earnest(text: str) -> bool:
    simplified = simplify(text)
    is_fiction = english_rules.FICTION.search(text) or chinese_rules.FICTION.search(simplified)
    return bool(is_fiction or _TAKEN_BACK.search(simplified))


def _statements_at_face_value(text: str, voice: Voice, said_at: datetime | None) -> Iterator[Statement]:
    for start, stop in sentences(text):
        if stop - start > _MAX_SENTENCE_CHARS:
            continue
        sentence = _LIST_MARK.sub("", " ".join(text[start:stop].replace("**", "").split()))
        if "?" not in (end := sentence[-_END_CHARS:]) and "？" not in end:
            sentence = sentence[:-_END_CHARS] + _TRAILING_SYMBOLS.sub("", end)
        for clause, statements in _read_sentence(sentence, voice):
            if not statements or _UNREAL.search(clause.text):
                continue
            since = rules.place_in_time(clause.text, said_at)[1] if said_at else None
            for statement in statements:
                yield statement._replace(since=None if since == said_at else since)


def _read_sentence(sentence: str, voice: Voice) -> Iterator[tuple[Clause, list[Statement]]]:
    """Yields each clause of a sentence that states something, with its statements."""
    simplified = simplify(sentence)
    if len(_HAN.findall(sentence)) <= sentence.count(" ") * 2 and not _CHINESE_GRAMMAR.search(simplified):
        if english.is_worth_reading(sentence):
            for clause in english_rules.split_clauses(english.with_phrases_whole(sentence)):
                yield clause, english.statements_in(clause.text, voice)
        return
    subject = None
    for clause in chinese_rules.split_clauses(with_verb_repeated(simplified)):
        text = clause.text.partition("，")[0]
        if (
            text.startswith("我叫") and text not in simplified
        ):  # the 我 is a guess, and the name may be a pet's
            text = text[1:]
        statements, subject = chinese.statements_in(text, voice, subject)
        yield (
            clause,
            [
                one._replace(
                    subject=_as_written(one.subject, sentence), object=_as_written(one.object, sentence)
                )
                for one in statements
            ],
        )


def _as_written(reference: Reference, text: str) -> Reference:
    """Gives a reference that was read from the simplified text the characters of the text itself."""
    start = simplify(text).find(reference.name)
    name = text[start : start + len(reference.name)] if start >= 0 else reference.name
    return reference._replace(name=name, owner=reference.owner and _as_written(reference.owner, text))
