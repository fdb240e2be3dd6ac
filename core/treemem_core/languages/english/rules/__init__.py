"""Finds plain statements in English. This module implements the `Language` protocol of `languages.rules`."""

# ruff: noqa: F403
from treemem_core.languages.english.rules.clauses import *
from treemem_core.languages.english.rules.parsing import *
