"""One module for each system. Its `start` takes a database's URL and yields a `driver.System`."""

from datetime import datetime

from peers.driver import Turn

MODEL, DIMENSIONS = "sentence-transformers/all-MiniLM-L6-v2", 384


def as_text(turn: Turn) -> str:
    at = datetime.fromisoformat(turn["at"])
    return f"{turn['speaker']}: {turn['text']} ({at.day} {at:%B %Y})"
