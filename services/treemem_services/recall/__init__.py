"""Runs a recall: `service` searches each space, and `reranking` and `ordering` sort the hits."""
