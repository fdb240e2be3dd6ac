"""Finds the lessons that fit a situation: recall gives the candidates, and `fit` says which of them apply."""

from collections.abc import Mapping

from treemem_core.extraction.lessons.book import tool_tag
from treemem_core.extraction.lessons.fit import fit, names_of_tool
from treemem_core.extraction.lessons.situation import Situation
from treemem_core.store.search import Version
from treemem_schemas.api import Hits, Read, Recall
from treemem_services.recall.match import Match
from treemem_services.recall.service import WEIGHT_FACTOR, RecallService

_MIN_CANDIDATES = 15
# What a lesson's fit, from 0 to 1, adds to its score.
_FIT_FACTOR = 10.0


def find_lessons(
    service: RecallService,
    tenant: str,
    request: Read,
    situation: Situation,
    spaces: Mapping[str, Version],
    limit: int,
) -> Hits:
    """Returns up to `limit` lessons from some spaces, by their fit and their weight. It blocks."""
    searches: list[tuple[str, list[str] | None]] = [(text, None) for text in situation.texts()]
    if situation.tool:
        searches += [
            (f"{name} {situation.query}", [tool_tag(name)]) for name in names_of_tool(situation.tool)
        ]
    matches: dict[tuple[str, str], Match] = {}
    similarities: dict[tuple[str, str], dict[str, float]] = {}
    notices: dict[str, None] = {}
    for text, tags in searches:
        recall = Recall(
            space=request.space,
            agent=request.agent,
            query=text,
            type=["experience"],
            tags=tags,
            limit=max(limit, _MIN_CANDIDATES),
            rerank=False,
        )
        state = service.begin(tenant, recall)
        for match in service.rank(state, text, spaces):
            key = (match.view.tree.space.name, match.node.id)
            matches.setdefault(key, match)
            similarities.setdefault(key, {})[text] = match.candidate.similarity
        notices |= state.notices

    hits = []
    for key, match in matches.items():
        if share := fit(match.node, situation, similarities[key]):
            why = {"fit": _FIT_FACTOR * share, "weight": WEIGHT_FACTOR * match.view.weight(match.node)}
            hit = match.to_hit()
            passage = hit.passage if match.node.stated else hit.text
            hits.append(hit.model_copy(update={"why": why, "score": sum(why.values()), "passage": passage}))
    hits.sort(key=lambda hit: -hit.score)
    return Hits(items=hits[:limit], notices=list(notices))
