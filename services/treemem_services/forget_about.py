"""Works out what `forget_about` hides: the nodes that name a subject, or are very close to it in meaning."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from treemem_core.languages.entities import entities
from treemem_core.languages.terms import has_content_words, word_terms
from treemem_core.search.readable import readable_texts
from treemem_core.search.subject import mentioning, without_cited
from treemem_core.store import search
from treemem_core.store.reads import SpaceReader
from treemem_core.tree import forgetting
from treemem_core.tree.draft import Draft
from treemem_core.tree.episodes import is_episode_or_page
from treemem_core.tree.state import NodeState
from treemem_core.tree.views import TreeView
from treemem_schemas.api import Node
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Entry, Event
from treemem_schemas.ids import progress_id
from treemem_schemas.position import Position

MAX_NODES = 1000
_MAX_QUERY_TERMS = 64
# A hit is about the subject by its meaning alone if it is this many standard deviations above unrelated
# texts, and nearly as close as the closest hit.
_MIN_Z_SCORE = 4.0
_MIN_SHARE_OF_BEST = 0.8
# In a query of at most this many terms, a name is the subject by itself, as in "my ex Tom".
_SHORT_QUERY_TERMS = 3
_MORE_LEFT = f"forget_about looks at {MAX_NODES} nodes at a time; call it again to hide any others"


class ForgettingPlan(NamedTuple):
    """The nodes to forget, and all that this hides, which includes their turns or their facts."""

    chosen_ids: list[str]
    hidden: list[Node]
    notices: list[str]


def close_in_meaning(z_scores: Mapping[str, float]) -> list[str]:
    """Returns the ids of the hits that are about the query, whatever their words."""
    threshold = max(_MIN_Z_SCORE, _MIN_SHARE_OF_BEST * max(z_scores.values(), default=0.0))
    return [node_id for node_id, z_score in z_scores.items() if z_score >= threshold]


def plan_forgetting(
    space: SpaceReader, view: TreeView, query: str, similar_ids: Collection[str]
) -> ForgettingPlan:
    """Chooses the nodes that mention the query's subject, adds `similar_ids`, and sees what that hides."""
    subject = word_terms(query)
    if not has_content_words(query) or len(subject) > _MAX_QUERY_TERMS:
        raise InvalidInput(f"query: name the subject to forget, in 1 to {_MAX_QUERY_TERMS} words")
    found_ids = search.ids_with_terms(space.connection, space.id, subject, MAX_NODES)
    nodes = space.nodes({*found_ids, *similar_ids})
    texts = readable_texts(space.connection, space.id, nodes)
    with_texts = [(node, texts[node.id]) for node in nodes]
    names = entities(f"about {query}") if len(subject) <= _SHORT_QUERY_TERMS else []
    ids = {node.id for terms in (subject, *map(word_terms, names)) for node in mentioning(terms, with_texts)}
    ids.update(similar_ids)
    # A task's summary, an episode or an overview is written again without the turns that are hidden.
    about = [node for node in nodes if node.id in ids and not (_is_progress(node) or node.overview)]
    about.sort(key=lambda node: (node.created_position, node.id))
    chosen = without_cited(about, [node for node in about if node.is_extracted])
    hidden = [view.node(node) for node in _hidden_by(space, chosen)]
    return ForgettingPlan(
        [node.id for node in chosen], hidden, [_MORE_LEFT] if len(found_ids) == MAX_NODES else []
    )


def _is_progress(node: NodeState) -> bool:
    return node.task is not None and (
        node.id == progress_id(node.task) or (is_episode_or_page(node) and not node.stated)
    )


def _hidden_by(space: SpaceReader, chosen: list[NodeState]) -> list[NodeState]:
    """Returns, as they are now, the nodes that the fold would hide in forgetting these. It writes nothing."""
    state = space.tree.space
    if not (chosen and state.position and state.clock):
        return []
    tree = replace(space.tree, nodes={node.id: node for node in chosen}, looked_up=set())

    def load(ids: set[str]) -> None:
        tree.nodes.update((node.id, node) for node in space.nodes(ids))

    tree.load = load
    event = Event("trial", "", state.tenant, state.name, None, None, None)
    draft = Draft(tree, Entry(Position(state.position), state.clock, event))
    for node in chosen:
        forgetting.forget(draft, draft.node(node.id))
    before = sorted(tree.nodes.values(), key=lambda node: (node.created_position, node.id))
    return [node for node in before if node.status != "discarded" == draft.node(node.id).status]
