"""Merges memories that say the same, writes overviews, and reviews what has changed. Start at passes.py."""
