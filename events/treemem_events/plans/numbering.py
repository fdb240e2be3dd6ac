"""Gives the steps of a plan their numbers, and the keys by which the fold knows them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from treemem_events.codec.masking import mask
from treemem_schemas import ids
from treemem_schemas.events import PlannedStep, step_id
from treemem_schemas.fields import StepStatus

# A key outlives an erasure, so no secret goes into its hash. The kinds are fixed, so that all writers agree.
_SECRETS = ("credentials", "cards", "national_ids")


class ListedStep(NamedTuple):
    """One line of a plan. `level` is 0 at the top, and at most one more than that of the line before."""

    level: int
    title: str
    status: StepStatus | None = None


def number_steps(task: str, listed: Sequence[ListedStep]) -> tuple[list[PlannedStep], dict[str, str]]:
    """Returns the steps as an event lists them, and their titles by the ids of their nodes."""
    hashes = [ids.derive("title", mask(" ".join(step.title.split()), _SECRETS))[:16] for step in listed]
    repeats, places = Counter(hashes), Counter[tuple[str, ...]]()
    numbers: list[int] = []
    lineage: list[str] = []
    steps, titles = [], {}
    for step, title_hash in zip(listed, hashes, strict=True):
        numbers = [*numbers[: step.level], numbers[step.level] + 1 if step.level < len(numbers) else 1]
        lineage = [*lineage[: step.level], title_hash]
        key = f"step:{title_hash}"
        if repeats[title_hash] > 1:
            places[tuple(lineage)] += 1
            key += f":{ids.derive(*lineage, str(places[tuple(lineage)]))[:8]}"
        steps.append(PlannedStep(key=key, number=".".join(map(str, numbers)), status=step.status))
        titles[step_id(task, key)] = step.title
    return steps, titles
