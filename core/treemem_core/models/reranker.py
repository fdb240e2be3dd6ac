"""Judges a text's relevance to a query with a cross-encoder."""

from treemem_core.models.transformers import Reranker as Reranker
