"""Implements `make bench`, which measures treemem's speed and memory. `__main__` is the entry point."""
