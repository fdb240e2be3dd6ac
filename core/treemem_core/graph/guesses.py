"""Checks the readers' guesses against what the rest of the space says of the same names."""

from collections import defaultdict
from collections.abc import Sequence

from treemem_core.graph.evidence import Evidence
from treemem_core.graph.names import name_key
from treemem_core.graph.relation_types import ONE_VALUED, holder_is_object, is_role, kinds_of
from treemem_core.graph.statements import Statement, no_change

# A university often has the name of its town.
_OF_SCHOOLS = ("studies_at", "graduated_from")
_OF_TOOLS = ("uses", "used", "installed", "runs_on", "subscribes_to")


def without_wrong_guesses(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Returns the evidence, which is sorted by time, without the guesses that the space speaks against."""
    kinds: dict[str, set[str]] = defaultdict(set)
    holders: dict[tuple[str, str], str] = {}
    statements = [one for _, graph in evidence for one in graph.statements if not one.is_no_change]
    for one in sorted(statements, key=lambda one: one.is_guess):
        if is_role(one.relation) and not one.ends:
            role, holder = _role_and_holder(one)
            holders.setdefault(role, holder)
        if not one.is_guess and one.relation not in _OF_SCHOOLS:
            of_ends = (None, "thing") if one.relation in _OF_TOOLS else kinds_of(one.relation)
            for end, kind in zip((one.subject, one.object), of_ends, strict=True):
                kinds[name_key(end.name)].update([kind] if kind else [])

    def checked(guess: Statement) -> Statement:
        if is_role(guess.relation):  # an unknown word does not take the place of someone's manager
            role, holder = _role_and_holder(guess)
            is_only_holder = guess.relation not in ONE_VALUED or holders.get(role, holder) == holder
            is_right = is_only_holder or "person" in kinds[holder]
            owner = guess.subject if holder_is_object(guess.relation) else guess.object
            return guess if is_right else no_change(owner, guess.relation)
        known, wanted = kinds[name_key(guess.object.name)], kinds_of(guess.relation)[1]
        is_wrong = wanted not in known and (bool(known) if wanted == "place" else "person" in known)
        return no_change(guess.subject, guess.relation) if is_wrong else guess

    unchanged = {node.id: [one for one in graph.statements if one.is_no_change] for node, graph in evidence}
    result = []
    for node, graph in evidence:
        # A fact has a date where its turn said "today", and so no longer shows that it tells of a visit.
        of_turns = [one for id in node.sources for one in unchanged.get(id, ())] if node.is_extracted else []
        spared = {(one.subject, one.relation) for one in of_turns}
        kept = [one for one in graph.statements if not (one.ends and (one.subject, one.relation) in spared)]
        kept = [checked(one) if one.is_guess else one for one in kept]
        for one in graph.statements:  # "we moved to" gives no home, but its memory may supersede one
            known = kinds[name_key(one.object.name)]
            if one.relation == "moved_to" and known and "place" not in known:
                kept.append(no_change(one.subject, "lives_in"))
        result.append(Evidence(node, graph._replace(statements=kept + of_turns)))
    return result


def _role_and_holder(statement: Statement) -> tuple[tuple[str, str], str]:
    """Returns the key of a role's owner with the role's relation, and the key of its holder."""
    holder, owner = statement.subject, statement.object
    if holder_is_object(statement.relation):
        holder, owner = owner, holder
    return (name_key(owner.name or owner.phrase), statement.relation), name_key(holder.name)
