"""Keeps Postgres in step with the log: the tree that the fold makes, and what is derived from that tree."""
