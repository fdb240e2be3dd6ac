"""Decides which passages pass a recall's filters."""

import numpy as np

from treemem_core.languages.terms import content_terms, normalize
from treemem_core.search.document import entity_facet, facets
from treemem_core.search.index import Index, to_microseconds
from treemem_core.search.layout import Array
from treemem_core.search.metadata_filter import passes_metadata_filter
from treemem_schemas.api import Recall


def passes_filters(index: Index, request: Recall) -> Array:
    """Returns, for each place, whether it passes all of the request's filters."""
    layout = index.layout
    passes = np.ones(layout.size, bool)
    if request.type is not None:
        passes &= np.isin(layout["type"], [index.code_of(name) for name in request.type])
    if request.task is not None:
        passes &= layout["task"] == index.code_of(request.task)
    if request.of_agent is not None:
        passes &= layout["agent"] == index.code_of(request.of_agent)
    if request.path is not None:
        below = [code for path, code in index.paths.items() if f"{path}/".startswith(f"{request.path}/")]
        passes &= np.isin(layout["path"], below)
    if request.entity:
        passes &= _mentions_entity(index, request.entity)
    if request.since:
        passes &= layout["at"] >= to_microseconds(request.since)
    if request.until:
        passes &= layout["at"] <= to_microseconds(request.until)
    for facet in set(facets(request.tags, None)):
        has_tag = np.zeros(layout.size, bool)
        has_tag[index.places_with_facet(facet)] = True
        passes &= has_tag
    if request.metadata:
        passes &= passes_metadata_filter(index, request.metadata)
    return passes


def _mentions_entity(index: Index, entity: str) -> Array:
    """Returns, for each place, whether it lists the entity, has every word of its name, or was said by it."""
    mentions: Array = index.layout["speaker"] == index.code_of(normalize(entity).strip())
    if name_terms := content_terms(entity):
        mentions |= index.count_terms(name_terms) == len(name_terms)
    mentions[index.places_with_facet(entity_facet(entity))] = True
    return mentions
