"""Exports a space, and imports a history into one."""
