"""Finds the entities that nodes name, and the relations between them."""
