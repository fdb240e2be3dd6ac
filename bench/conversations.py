"""Scores a running treemem on labelled conversations, through its public API, whichever extractor it uses.

training/README.md describes the files. Each conversation goes into a new space. The measures are shares:

  changed   of questions about a statement that changes an earlier one: its turn is among the first 3 turns
            recalled, and above the turn that it changes
  steady    of other questions: the statement's turn is among the first 3 turns recalled
  implied   of requests: 300 tokens of `context` hold the statement's turn, or a fact from it
  captured  of turns that make a statement: it gave a memory that is not pending
  clean     of small talk, requests and look-alikes: it gave no active memory
  retired   of captured turns whose statements are all changed later: none of its memories is still active
  kept      of captured turns whose statements all stay true: none of its memories is superseded

A recalled fact stands for the turns that it came from. A turn that is to be forgotten is not scored.
"""

import json
import os
import random
import zlib
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from secrets import token_hex
from typing import Any, NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

from treemem import Memory, Node

Conversation = dict[str, Any]
Turn = dict[str, Any]

MEASURES = ("changed", "steady", "implied", "captured", "clean", "retired", "kept")
FIRST_TURNS = 3
CONTEXT_TOKENS = 300
_RECALLED_NODES = 20
_CHANGING_LINKS = ("replaces", "ends", "corrects")
_FILLER_KINDS = ("small_talk", "request")
_UNSCORED_KINDS = ("reply", "forget_request", "off_the_record")
_LLM_METRICS = ("treemem_llm_calls_total", "treemem_verifier_calls_total", "treemem_llm_tokens_total")


class Check(NamedTuple):
    """One case of a measure. `detail` says what was asked and what came back."""

    measure: str
    passed: bool
    detail: str


def load(paths: list[Path]) -> list[Conversation]:
    """Reads the conversations of JSON Lines files."""
    lines = (line for path in paths for line in path.read_text(encoding="utf-8").split("\n"))
    return [json.loads(line) for line in lines if line.strip()]


def is_held_out(conversation: Conversation) -> bool:
    """Returns whether a conversation is in the eighth that training leaves out."""
    return zlib.crc32(conversation["id"].encode()) % 8 == 0


def spread(conversation: Conversation, everyone: list[Conversation], among: int) -> list[Turn]:
    """Returns a conversation's turns among `among` turns of other people's small talk and requests.

    The added turns have no number. They are the same on every run, and come after their day's own turns.
    """
    turns: list[Turn] = conversation["turns"]
    if not among:
        return turns
    pool = [
        turn["text"]
        for other in everyone
        if other["id"] != conversation["id"] and other["language"] == conversation["language"]
        for turn in other["turns"]
        if turn["kind"] in _FILLER_KINDS and turn["speaker"] == "user"
    ]
    if not pool:
        raise SystemExit(f"--among needs small talk from other conversations in {conversation['language']!r}")
    chance = random.Random(conversation["id"])
    texts = chance.sample(pool, among) if among <= len(pool) else chance.choices(pool, k=among)
    added = [{"day": chance.randint(0, turns[-1]["day"]), "speaker": "user", "text": text} for text in texts]
    return sorted([*turns, *added], key=lambda turn: turn["day"])


def tell(memory: Memory, turns: list[Turn]) -> dict[int, str]:
    """Writes the turns, dated so that the last is yesterday's. Returns the ids of the numbered ones."""
    first_day = datetime.now(UTC).replace(hour=9, minute=0) - timedelta(days=turns[-1]["day"] + 1)
    ids = {}
    with memory.batch():
        for index, turn in enumerate(turns):
            receipt = memory.observe(
                turn["text"],
                f"day-{turn['day']}",
                role="assistant" if turn["speaker"] == "assistant" else "user",
                speaker="Friend" if turn["speaker"] == "friend" else None,
                at=first_day + timedelta(days=turn["day"], seconds=index),
            )
            if "number" in turn:
                ids[turn["number"]] = receipt.id
    return ids


def judge(memory: Memory, conversation: Conversation, ids: dict[int, str]) -> Iterator[Check]:
    """Yields the checks of a conversation that has been told, and has settled."""
    turns = conversation["turns"]
    statements = {statement["id"]: statement for turn in turns for statement in turn.get("statements", [])}
    forgotten = {_turn_number(turn["target"]) for turn in turns if turn["kind"] == "forget_request"}
    outdated = _outdated(statements)
    memories: dict[str, list[Node]] = defaultdict(list)
    for node in memory.nodes(None, layer="memory"):
        for source in node.sources:
            memories[source].append(node)
    for turn in turns:
        if turn["kind"] not in _UNSCORED_KINDS and turn["number"] not in forgotten:
            yield from _judge_turn(turn, memories[ids[turn["number"]]], outdated)
    for probe in conversation["probes"]:
        if _turn_number(probe["needs"]) not in forgotten:
            yield _judge_probe(memory, probe, statements[probe["needs"]], ids)


def _outdated(statements: dict[str, dict[str, Any]]) -> set[str]:
    """Returns the ids of the statements that are changed later, and of those that say the same as one."""
    original: dict[str, str] = {}
    for name, statement in statements.items():
        original[name] = (
            original.get(statement["target"], name) if statement.get("link") == "repeats" else name
        )
    changed = {original[one["target"]] for one in statements.values() if one.get("link") in _CHANGING_LINKS}
    return {name for name in statements if original[name] in changed}


def _judge_turn(turn: Turn, memories: list[Node], outdated: set[str]) -> Iterator[Check]:
    statuses = {node.status for node in memories}
    detail = f"{turn['text']!r} ({turn['kind']}) gave {[(node.text, node.status) for node in memories]}"
    if turn["kind"] != "statement":
        yield Check("clean", "active" not in statuses, detail)
        return
    is_captured = bool(statuses - {"pending"})
    yield Check("captured", is_captured, detail)
    are_outdated = [statement["id"] in outdated for statement in turn["statements"]]
    if is_captured and all(are_outdated):
        yield Check("retired", "active" not in statuses, detail)
    elif is_captured and not any(are_outdated):
        yield Check("kept", "superseded" not in statuses, detail)


def _judge_probe(
    memory: Memory, probe: dict[str, str], statement: dict[str, Any], ids: dict[int, str]
) -> Check:
    needed = ids[_turn_number(statement["id"])]
    asked = f"{probe['text']!r} needs {statement['words']!r}"
    if probe["kind"] == "request":
        nodes = memory.context(probe["text"], CONTEXT_TOKENS, touch=False).nodes
        is_shown = any(needed in _turn_ids(node) for node in nodes)
        return Check("implied", is_shown, f"{asked}, and got {[node.text for node in nodes]}")
    hits = memory.recall(probe["text"], _RECALLED_NODES, touch=False)
    ranks: dict[str, int] = {}
    for hit in hits:  # a hit takes a place only if it brings a new turn
        ranks = dict.fromkeys(_turn_ids(hit), len(set(ranks.values()))) | ranks
    rank = ranks.get(needed, FIRST_TURNS)
    detail = f"{asked}, and got {[hit.text for hit in hits[:5]]}"
    if statement.get("link") not in _CHANGING_LINKS:
        return Check("steady", rank < FIRST_TURNS, detail)
    old = ids[_turn_number(statement["target"])]
    is_above = old == needed or rank < ranks.get(old, FIRST_TURNS)
    return Check("changed", rank < FIRST_TURNS and is_above, detail)


def _turn_ids(node: Node) -> list[str]:
    return [node.id] if node.layer == "observation" else node.sources


def _turn_number(statement_id: str) -> int:
    return int(statement_id.partition(".")[0])


def table(checks: dict[str, list[Check]]) -> str:
    """Returns each language's share for each measure, with the number of cases, as a Markdown table."""
    rows = [["language", *MEASURES], ["---"] * (len(MEASURES) + 1)]
    for language, own in [*sorted(checks.items()), ("all", list(chain(*checks.values())))]:
        cases = Counter(check.measure for check in own)
        passed = Counter(check.measure for check in own if check.passed)
        cells = [
            f"{passed[name] / cases[name]:.2f} of {cases[name]}" if cases[name] else "" for name in MEASURES
        ]
        rows.append([language, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def llm_usage(urls: list[str]) -> Counter[str]:
    """Returns the calls and tokens that the processes at these addresses have counted so far."""
    usage = Counter[str]()
    for url in urls:
        text = httpx.get(f"{url.rstrip('/')}/metrics", timeout=60).raise_for_status().text
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                if sample.name in _LLM_METRICS:
                    usage[sample.name] += int(sample.value)
    return usage


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+", help="JSON Lines files of labelled conversations")
    parser.add_argument("--among", type=int, default=0, metavar="N", help="add N turns of small talk to each")
    parser.add_argument("--held-out", action="store_true", help="score only what training leaves out")
    parser.add_argument("--show", action="store_true", help="list the misses")
    parser.add_argument("--timeout", type=float, default=3600, help="seconds to wait for one conversation")
    parser.add_argument(
        "--metrics",
        action="append",
        metavar="URL",
        help="where the extract workers' metrics are (TREEMEM_URL)",
    )
    arguments = parser.parse_args()
    if arguments.among < 0:
        parser.error("--among cannot be negative")
    everyone = load(arguments.files)
    chosen = [one for one in everyone if is_held_out(one) or not arguments.held_out]
    if not chosen:
        parser.error("the files hold no conversation to score")
    urls = arguments.metrics or ([os.environ["TREEMEM_URL"]] if os.environ.get("TREEMEM_URL") else [])
    before, checks = llm_usage(urls), defaultdict[str, list[Check]](list)
    with Memory(f"bench-{token_hex(4)}") as memory:
        spaces = [memory.space(f"{memory.name}-{number}") for number in range(len(chosen))]
        for space, conversation in zip(spaces, chosen, strict=True):
            ids = tell(space, spread(conversation, everyone, arguments.among))
            space.settle(timeout=arguments.timeout)
            for check in judge(space, conversation, ids):
                checks[conversation["language"]].append(check)
                if arguments.show and not check.passed:
                    print(f"{conversation['id']}: {check.measure}: {check.detail}")
    print(table(checks))
    if usage := llm_usage(urls) - before:
        calls, verifier_calls, tokens = (usage[name] for name in _LLM_METRICS)
        print(f"\n{calls:,} calls to the LLM, {verifier_calls:,} to the verifier, and {tokens:,} tokens")


if __name__ == "__main__":
    main()
