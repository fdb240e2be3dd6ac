"""Ranks a space's nodes against a query, over an index in memory.

In the order that a recall uses them: `questions` splits a query, `query` parses each part, `cache` supplies
the space's `index` with its `layout` and its `matrix` of vectors, `scoring`, `hops` and `links` score every
passage, and `top_k` picks the best that pass the `filters`. `document` and `readable` define what is indexed.
"""
