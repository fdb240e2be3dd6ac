"""Finds facts with the rules of `languages`, which need no model."""

from treemem_core.extraction.facts import RuleExtractor

__all__ = ["RuleExtractor"]
