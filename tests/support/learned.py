"""A space with no servers that extracts with the reading model and its real weights."""

from functools import cache

from support.in_memory import InMemorySpace
from treemem_core.extraction.by_model import LearnedExtractor
from treemem_core.extraction.readings import Readings
from treemem_core.models.reading import BASE_MODEL
from treemem_core.models.reading_model import ReadingModel


@cache
def reading_model():
    return ReadingModel(BASE_MODEL, threads=1)


def learned_space():
    readings = Readings(lambda texts: {}, lambda texts: [one for _, one in reading_model().read(texts)])
    return InMemorySpace(LearnedExtractor(readings), readings)


def tell(memory, *texts, write="observe"):
    """Writes each text a month after the one before, extracts it, and returns the ids."""
    ids = []
    for month, text in enumerate(texts, len(memory.nodes(None, "observation")) + 1):
        session = {"session": f"month-{month}"} if write == "observe" else {}
        ids.append(getattr(memory, write)(text, at=f"2025-{month:02}-12T10:00:00Z", **session).id)
        memory.extract()
    return ids


def facts(memory, status="active"):
    return [node for node in memory.nodes(status) if node.layer != "observation" and node.type != "summary"]


def texts(memory, status="active"):
    return [node.text for node in facts(memory, status)]
