"""Writes memories as text for a prompt, within a budget of tokens."""
