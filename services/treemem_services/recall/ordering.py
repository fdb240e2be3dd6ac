"""The last word on which hits are shown, and in what order."""

from collections.abc import Iterable
from dataclasses import replace

from treemem_services.recall.found import Found

_JUST_BELOW = 0.001


def newer_first(found: list[Found]) -> list[Found]:
    """Whatever weights or a reranker have done, an outdated turn stays below what superseded it."""
    scores = {id: one.score for one in found for id in (one.candidate.id, one.candidate.twin)}
    ordered = []
    for one in found:
        newer = [scores[id] for id in one.candidate.newer if id in scores and id != one.candidate.id]
        if newer and (excess := one.score - min(newer) + _JUST_BELOW) > 0:
            why = one.candidate.why | {"outdated": one.candidate.why.get("outdated", 0.0) - excess}
            one = replace(one, candidate=replace(one.candidate, why=why))
        ordered.append(one)
    return sorted(ordered, key=lambda one: one.score, reverse=True) if ordered != found else found


def distinct(found: Iterable[Found], limit: int) -> list[Found]:
    """One hit for each thing said. A turn and a fact drawn from it both show only if there is room."""
    fingerprints: set[int] = set()
    turns: set[str] = set()
    cited: set[str] = set()
    ranked: list[tuple[bool, int, Found]] = []
    for one in found:
        if one.candidate.fingerprint in fingerprints:
            continue
        fingerprints.add(one.candidate.fingerprint)
        node = one.node
        ranked.append(
            (not turns.isdisjoint(node.sources) if node.is_extracted else node.id in cited, len(ranked), one)
        )
        turns.add(one.candidate.id)
        cited.update(node.sources if node.is_extracted else ())
    return [one for *_, one in sorted(sorted(ranked)[:limit], key=lambda item: item[1])]
