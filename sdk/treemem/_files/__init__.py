"""Reads the files that can be imported."""
