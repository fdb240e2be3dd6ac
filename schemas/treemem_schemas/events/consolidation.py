"""Declares the events in which upkeep records what it merged, summarised and found doubtful."""
