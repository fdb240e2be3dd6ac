"""Reads English and Chinese text without a model.

For search, `terms`, `passages`, `dates`, `entities` and `html` derive what is indexed. For extraction,
`rules` finds the statements that a user makes, and `assertions` compares them. `tokens` estimates a text's
size in a prompt. The folders `english` and `chinese` hold each language's patterns.

Every function takes time and memory in proportion to its input, which `make bench-parsers` checks.
"""
