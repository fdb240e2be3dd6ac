"""Merges, summarises and reviews what has changed in a space since the last upkeep."""
