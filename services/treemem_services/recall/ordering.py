"""The last steps of a recall, which decide which matches are returned, and in what order."""

from collections.abc import Iterable

from treemem_core.tree.episodes import is_episode_or_page
from treemem_services.recall.match import Match, best_first

_SCORE_GAP = 0.001


def demote_outdated(matches: list[Match]) -> list[Match]:
    """Puts each outdated match just below what superseded it, whatever the weights or a reranker did."""
    scores = {id: match.score for match in matches for id in (match.candidate.id, match.candidate.twin_id)}
    adjusted = []
    for match in matches:
        candidate = match.candidate
        newer_scores = [scores[id] for id in candidate.successor_ids if id in scores and id != candidate.id]
        excess = match.score - min(newer_scores) + _SCORE_GAP if newer_scores else 0.0
        adjusted.append(match.with_signal("outdated", -excess) if excess > 0 else match)
    return matches if adjusted == matches else best_first(adjusted)


def deduplicate(matches: Iterable[Match], limit: int) -> list[Match]:
    """Returns up to `limit` matches in the order given, without repeats of the same statement.

    Of a turn and a fact that was extracted from it, the lower one is kept only if the limit leaves space.
    So is an overview or an episode, which then comes last.
    """
    fingerprints: set[int] = set()
    seen_ids: set[str] = set()
    cited_ids: set[str] = set()
    distinct: list[Match] = []
    is_redundant: list[bool] = []
    for match in sorted(matches, key=_only_repeats):
        if match.candidate.fingerprint in fingerprints:
            continue
        fingerprints.add(match.candidate.fingerprint)
        distinct.append(match)
        if match.node.is_extracted:
            is_redundant.append(not seen_ids.isdisjoint(match.node.sources))
            cited_ids.update(match.node.sources)
        else:
            is_redundant.append(match.node.id in cited_ids or _only_repeats(match))
        seen_ids.add(match.candidate.id)
    kept_ranks = sorted(range(len(distinct)), key=lambda rank: is_redundant[rank])[:limit]
    return [distinct[rank] for rank in sorted(kept_ranks)]


def _only_repeats(match: Match) -> bool:
    return bool(match.node.overview) or is_episode_or_page(match.node)
