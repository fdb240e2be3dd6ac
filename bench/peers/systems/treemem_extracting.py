"""Runs treemem with the client's default arguments, with which it extracts facts from every turn."""

from functools import partial

from peers.systems import treemem

start = partial(treemem.start, extract=True)
