"""Reads English and Chinese text without a model.

For search, `terms`, `passages`, `dates`, `entities` and `html` derive what is indexed. For extraction,
`own_words` blanks what a user only quotes, `rules` finds the statements that they make, `standalone` rewrites
a statement so that it needs no context, `timing` decides when it holds, and `assertions` compares two of
them. `tokens` estimates a text's size in a prompt. The folders `english` and `chinese` hold each language's
patterns.

Every function takes time and memory in proportion to its input, which `make bench-parsers` checks.
"""
