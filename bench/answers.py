"""Scores `ask` on LoCoMo's questions, on the servers in `TREEMEM_*`, whose API must have an LLM.

Each answer gets two scores, as published comparisons give them: the F1 of its words against the reference,
and the verdict of a judge, which is any model behind an OpenAI-compatible endpoint. The judge's key, if it
needs one, is read from JUDGE_KEY. The unanswerable questions are counted apart, by whether `ask` said that it
does not know. Each conversation goes into a new space, which stays.
"""

import json
import os
import re
import string
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from secrets import token_hex
from statistics import fmean
from typing import Any

import Stemmer

from recall import UNANSWERABLE_CATEGORY, locomo_samples, locomo_turns
from treemem import Memory, TreememError
from treemem_core.models.llm import Llm
from treemem_core.settings import Endpoint

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_JUDGE_INSTRUCTIONS = (
    "You grade an answer against a reference. It is correct if it gives what the reference gives, in any "
    "words, with any added detail that does not contradict it. A date is correct if it means the same day or "
    "period. Reply with only one word: CORRECT or WRONG."
)
_JUDGE_CONTEXT_TOKENS = 8000
_JUDGE_SECONDS = 120
_CITATION = re.compile(r"\[[^\[\]]*[0-9a-f]{6}\]")
_LEFT_OUT_OF_F1 = ("a", "an", "the", "and")


def word_f1(answer: str, reference: str) -> float:
    """Returns the F1 of two texts' stemmed words, without case, punctuation or articles."""

    def stems(text: str) -> Counter[str]:
        words = text.lower().translate(str.maketrans("", "", string.punctuation)).split()
        return Counter(Stemmer.Stemmer("porter").stemWords([w for w in words if w not in _LEFT_OUT_OF_F1]))

    given, wanted = stems(answer), stems(reference)
    return 2 * (given & wanted).total() / (given.total() + wanted.total() or 1)


def is_correct(judge: Llm, question: str, answer: str, reference: str) -> bool:
    """Returns the judge's verdict. Raises `TreememError` if it gives none, so that none is guessed."""
    prompt = f"Question: {question}\nReference: {reference}\nAnswer: {answer}"
    reply = judge.ask(_JUDGE_INSTRUCTIONS, prompt, max_tokens=300, timeout=_JUDGE_SECONDS).whole_text()
    if not (verdicts := re.findall(r"\b(?:CORRECT|INCORRECT|WRONG)\b", reply.upper())):
        raise TreememError(f"the judge gave no verdict, but said {reply[:200]!r}")
    return bool(verdicts[-1] == "CORRECT")


def graded_answers(arguments: Namespace, judge: Llm | None) -> Iterator[dict[str, Any]]:
    """Yields each question with its answer and its scores."""
    for sample in locomo_samples(arguments.data):
        with Memory(f"bench-{token_hex(6)}", timeout=600) as memory:
            memory.ask("Has the server an LLM?")  # fails now, and not after the turns have been read
            with memory.batch():
                for turn in locomo_turns(sample).values():
                    memory.observe(**turn)
            memory.settle(timeout=3600)
            for qa in sample["qa"][: arguments.questions]:
                answer = memory.ask(qa["question"], arguments.budget, touch=False)
                text = _CITATION.sub("", answer.text)
                row = {"question": qa["question"], "category": qa["category"], "answer": text}
                if qa["category"] == UNANSWERABLE_CATEGORY:
                    yield row | {"abstained": not answer.known}
                    continue
                reference = str(qa["answer"])
                row |= {"reference": reference, "F1": word_f1(text, reference) if answer.known else 0.0}
                if judge:
                    row["judged"] = answer.known and is_correct(judge, qa["question"], text, reference)
                yield row


def table(rows: list[dict[str, Any]]) -> str:
    """Returns the mean of each score, for each category and for all the answerable questions."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["category"]):
        for name in (
            [CATEGORIES[row["category"]], "all"] if row["category"] in CATEGORIES else ["unanswerable"]
        ):
            groups[name].append(row)
    lines = []
    for name, group in sorted(groups.items(), key=lambda pair: pair[0] in ("all", "unanswerable")):
        scores = [
            f"{s} {fmean(row[s] for row in group):.3f}"
            for s in ("F1", "judged", "abstained")
            if s in group[0]
        ]
        lines.append(f"{name:<14}{'  '.join(scores)}  over {len(group)} questions")
    return "\n".join(lines)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="locomo10.json, or a folder with a file for each conversation"
    )
    parser.add_argument("--budget", type=int, default=1500, help="tokens of memory for each answer")
    parser.add_argument("--questions", type=int, metavar="N", help="only each conversation's first N")
    parser.add_argument("--judge", metavar="MODEL", help="without it, only F1 is given")
    parser.add_argument("--judge-url", metavar="URL", help="such as http://127.0.0.1:11434/v1")
    parser.add_argument("--out", type=Path, help="write each answer there, as a line of JSON")
    arguments = parser.parse_args()
    if not arguments.data.exists():
        parser.error(f"there is no {arguments.data}")
    if bool(arguments.judge) != bool(arguments.judge_url):
        parser.error("give both --judge and --judge-url, or neither")
    endpoint = Endpoint("--judge-url", arguments.judge_url, os.environ.get("JUDGE_KEY"))
    judge = Llm(arguments.judge, endpoint, _JUDGE_CONTEXT_TOKENS) if arguments.judge else None
    rows = []
    with ExitStack() as files:
        out = files.enter_context(arguments.out.open("w", encoding="utf-8")) if arguments.out else None
        try:
            for row in graded_answers(arguments, judge):
                rows.append(row)
                if out:
                    print(json.dumps(row), file=out, flush=True)
        except TreememError as error:
            raise SystemExit(f"stopped after {len(rows)} questions: {error}") from None
    print(table(rows))


if __name__ == "__main__":
    main()
