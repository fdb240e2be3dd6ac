"""Adapts each system, in a module whose `start` takes a database's URL and yields a `driver.System`."""

from datetime import datetime

from peers.driver import Turn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 384


def as_text(turn: Turn) -> str:
    """Returns a turn with its speaker and date in the text, for the systems that search only text."""
    at = datetime.fromisoformat(turn["at"])
    return f"{turn['speaker']}: {turn['text']} ({at.day} {at:%B %Y})"
