"""Asks an LLM for other ways to put a query (query expansion). It is shown the query, and no memory."""

import re
from contextlib import suppress

import orjson

from treemem_core.models.endpoint import Refused
from treemem_core.models.llm import Llm

_MAX_REWORDINGS = 3
_MAX_REWORDING_CHARS = 500
_MAX_ANSWER_TOKENS = 1000
_TIMEOUT_SECONDS = 10.0
_FLAT_JSON_ARRAY = re.compile(r"\[[^\[\]]*\]")
_INSTRUCTIONS = (
    "The user's message is a query to a store of notes and past conversations. Do not answer it. "
    f"Write up to {_MAX_REWORDINGS} short search queries, in its language, that use the words which a "
    "matching note would use, or that each ask for one part of it. Reply with only a JSON array of strings."
)


def rewordings(llm: Llm, query: str) -> list[str]:
    """Returns the last list of strings in the LLM's answer, since small models wrap the list in prose."""
    answer = llm.ask(
        _INSTRUCTIONS, query, max_tokens=_MAX_ANSWER_TOKENS, timeout=_TIMEOUT_SECONDS, fail_fast=True
    )
    for json_array in reversed(_FLAT_JSON_ARRAY.findall(answer.whole_text())):
        with suppress(orjson.JSONDecodeError):
            if texts := [item for item in orjson.loads(json_array) if isinstance(item, str) and item.strip()]:
                return [text[:_MAX_REWORDING_CHARS] for text in texts[:_MAX_REWORDINGS]]
    raise Refused("the LLM's answer holds no list of queries")
