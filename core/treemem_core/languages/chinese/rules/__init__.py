"""Finds plain statements in Chinese. This module implements the `Language` protocol of `languages.rules`."""

# ruff: noqa: F403
from treemem_core.languages.chinese.rules.clauses import *
from treemem_core.languages.chinese.rules.parsing import *
