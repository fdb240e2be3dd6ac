"""Asks an LLM for other ways to put a query. It is shown the query, and no memory."""

import re
from contextlib import suppress

import orjson

from treemem_core.models.hosted import Llm, Refused

MOST, _LONGEST, _SECONDS = 3, 500, 10.0
_INSTRUCTIONS = (
    "The user's message is a query to a store of notes and past conversations. Do not answer it. "
    f"Write up to {MOST} short search queries, in its language, that use the words which a matching note "
    "would use, or that each ask for one part of it. Reply with only a JSON array of strings."
)


def rewordings(llm: Llm, query: str) -> list[str]:
    """Takes the last list of strings in the answer, since small models wrap it in prose."""
    answer = llm.ask(_INSTRUCTIONS, query, _SECONDS)
    for found in reversed(re.findall(r"\[[^\[\]]*\]", answer)):
        with suppress(orjson.JSONDecodeError):
            if texts := [
                text[:_LONGEST] for text in orjson.loads(found) if isinstance(text, str) and text.strip()
            ]:
                return texts[:MOST]
    raise Refused("the LLM's answer holds no list of queries")
