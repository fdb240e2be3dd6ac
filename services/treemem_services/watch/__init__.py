"""Streams a space's changes to its watchers."""
