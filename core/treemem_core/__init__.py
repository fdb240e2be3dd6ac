"""Holds the tree, its store and projections, and the search, extraction and prompts that build on them."""
