"""Reads the English predicates that say who someone is: their role, their name or their description."""

from treemem_core.graph.english_patterns import (
    CALLS,
    NAME_IS,
    NAMED,
    NATIONALITY,
    OPENERS,
    ROLE_OF,
)
from treemem_core.graph.english_references import Found, Words, holder_statement
from treemem_core.graph.english_senses import guessed_name
from treemem_core.graph.relation_types import ROLES, SYMMETRIC, role_statement, type_of
from treemem_core.graph.statements import ALIAS, DESCRIPTION, Reference, Statement
from treemem_core.languages.common_words import is_common


def mutual_relation(words: Words, subjects: list[Reference], index: int) -> Found | None:
    """Reads "Ana and Bruno are married", "… are colleagues" and "… broke up"."""
    word = words.at(index)
    role = ROLES.get(word.removesuffix("s"))
    if role and role.relation in SYMMETRIC:
        holder, owner = subjects[::-1] if subjects[0] == words.voice.speaker else subjects
        statement = role_statement(holder, word.removesuffix("s"), owner)
    elif word in ("married", "divorced"):
        statement = Statement(subjects[0], "married_to", subjects[1], ends=word == "divorced")
    elif word in ("dating", "engaged") or words.lower[index : index + 2] == ["broke", "up"]:
        statement = Statement(subjects[0], "partner_of", subjects[1], ends=word == "broke")
    else:
        return None
    return Found(subjects[1], index + 1, (statement,))


def role_or_name(words: Words, subject: Reference, index: int) -> Found | None:
    """Reads what follows "is": a role, the name of a role's holder, or a description."""
    is_named = words.skip(NAMED, index)
    if not subject.name or is_named:
        named = words.reference(is_named or index) or (words.plain_words(is_named, 2) if is_named else None)
        if named and named.reference.name and words.at(named.stop) != "'s":
            is_adjective = NATIONALITY.fullmatch(named.reference.name.lower())
            return None if is_adjective else _give_name(subject, named)
    if subject.role and not subject.name and (named := guessed_name(words, index)):
        if NATIONALITY.fullmatch(named.reference.name.lower()):
            return None
        said = _give_name(subject, named)
        return said._replace(statements=tuple(one._replace(is_guess=True) for one in said.statements))
    if subject.is_common:
        return None
    if (found := words.reference(index)) and found.reference.role and not found.reference.name:
        return _holds_role(words, subject, found) if words.at(found.stop) != "'s" else None
    if (stop := words.skip(ROLE_OF, index)) and (owner := words.reference(stop)):
        noun = words.at(stop - 2)
        if noun in ROLES:
            statement = role_statement(subject, noun, owner.reference)
        else:
            statement = Statement(subject, type_of(f"{noun} of"), owner.reference)
        return Found(owner.reference, owner.stop, (*owner.statements, statement))
    found = words.common_noun(index) if words.at(index) != "the" and words.voice.speaker else None
    if not found or subject == words.voice.speaker or words.at(found.stop) == "'s":
        return None
    if subject.name == words.written[0] and is_common(subject.name):  # "Pay is my main worry"
        subject = subject._replace(is_common=True)
    return found._replace(statements=(Statement(subject, DESCRIPTION, found.reference),))


def _holds_role(words: Words, subject: Reference, role: Found) -> Found:
    """Reads "… is my cousin", and a second role after "and"."""
    if subject.name and not subject.role:
        subject = role.reference._replace(name=subject.name)
    owner = role.reference.owner
    assert owner, "a role has an owner"
    if subject.name == owner.name != "":  # "I am a wife"
        return Found(owner, role.stop)
    statements = [*role.statements, role_statement(subject, role.reference.role, owner)]
    second = words.role(owner, role.stop + 1) if words.at(role.stop) == "and" else None
    if second and not second.reference.name:
        statements.append(role_statement(subject, second.reference.role, owner))
    return Found(subject, role.stop, tuple(statements))


def naming(words: Words, index: int) -> Found | None:
    """Reads "my name is …", "Ana's nickname is …" and "everyone calls him …"."""
    if words.at(index - 1) not in OPENERS:
        return None
    stop = None
    if words.at(index) in ("my", "his", "her") and (stop := words.skip(NAME_IS, index + 1)):
        who = words.voice.speaker if words.at(index) == "my" else words.voice.topic
        # "Her name is Ana" introduces someone, and gives no second name to the person before.
        is_introduction = who and who.name and who != words.voice.speaker and words.at(index + 1) == "name"
        is_of_another = words.at(index + 1) in ROLES or words.at(index + 1).endswith("s")  # "my bands name"
        stop = None if is_introduction or is_of_another else stop
    elif (start := words.skip(CALLS, index)) and (start > index + 1 or words.at(start) == "me"):
        called = words.reference(start)
        who, stop = (called.reference, called.stop) if called else (None, None)
    elif "name" in words.lower or "nickname" in words.lower:
        owner = words.reference(index)
        who = owner and owner.reference
        stop = words.skip(NAME_IS, owner.stop + 1) if owner and words.at(owner.stop) == "'s" else None
    if not (stop and who):
        return None
    stop += words.at(stop) == '"'
    named = words.name(stop)
    if not named and words.is_lower_case and words.at(stop - 1) == "is":
        named = words.plain_words(stop, 2)
    return _give_name(who, named) if named else None


def _give_name(subject: Reference, named: Found) -> Found:
    """Returns the statement that a role's holder has a name, or that a named entity has another."""
    if subject.name:
        statement = Statement(subject, ALIAS, named.reference)
        if subject.is_common:
            statement = Statement(named.reference, DESCRIPTION, subject)
        return Found(subject, named.stop, (*named.statements, statement))
    holder = subject._replace(name=named.reference.name)
    return Found(holder, named.stop, (*named.statements, holder_statement(holder)))
