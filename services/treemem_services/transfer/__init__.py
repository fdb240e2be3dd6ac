"""Export of a space, and import of a history."""
