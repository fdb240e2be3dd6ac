"""Holds the weighted tree, and the fold that builds it.

All of this package is pure: it uses no clock, randomness, model, setting or network.
"""
