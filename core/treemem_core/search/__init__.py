"""Ranks a space's nodes against a query.

In the order that a recall uses them: `questions` splits a query, `query` parses each part, `cache` supplies
the space's `index` with its `layout` and its `matrix` of vectors, `scoring`, `hops` and `links` score the
passages, and `top_k` picks the best that pass the `filters`. `document` and `readable` define what is
indexed.

An index is a `memory_index` or, for a cold or very large space, a `packed_index`. That is loaded from
`blocks`, has only the `signs` of the vectors, and scores a `shortlist` of its passages.
"""
