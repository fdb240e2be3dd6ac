"""Contrasts the runs of a goal that failed with those that succeeded."""

from treemem_core.extraction.lessons.calls import Call
from treemem_core.extraction.lessons.runs import Run

# A value of more words than this is free text, in which any two runs differ.
_MAX_SETTING_WORDS = 2


def only_in_failed(succeeded: list[Run], failed: list[Run]) -> list[Call]:
    """Returns the calls that set the failed runs apart, with those of the most runs and the latest first.

    Such a call is of a kind that no successful run made, or has an option or a setting that none gave.
    """
    good = [call for run in succeeded for call in run.calls]
    good_traits = {trait for call in good for trait in _traits(call)}
    # A setting is an argument that always had the same value in the runs that succeeded.
    values = [
        (call.kind, key, value) for call in good if not call.commands for key, value in call.arguments.items()
    ]
    settings = {(kind, key): value for kind, key, value in values}
    varying = {(kind, key) for kind, key, value in values if settings[kind, key] != value}
    runs_and_call: dict[tuple[str, str], tuple[set[str], Call]] = {}
    for run in reversed(failed):
        for call in reversed(run.calls):
            traits = _traits(call) - good_traits or {
                (call.kind, key)
                for key, value in call.arguments.items()
                if (call.kind, key) not in varying
                and settings.get((call.kind, key), value) != value
                and _is_a_choice(value, run.goal)
            }
            if traits and not call.only_inspects:
                runs_and_call.setdefault(min(traits), (set(), call))[0].add(run.task)
    return [call for tasks, call in sorted(runs_and_call.values(), key=lambda pair: -len(pair[0]))]


def _traits(call: Call) -> set[tuple[str, str]]:
    return {(call.kind, option) for option in ("", *call.options)}


def _is_a_choice(value: str, goal: str) -> bool:
    """Returns whether the agent chose a value, which is then no id, no free text, and not from the goal."""
    is_word = len(value.split()) <= _MAX_SETTING_WORDS and not any(map(str.isdigit, value))
    return is_word and value.casefold() not in goal.casefold()


def skipped_by_failed(workflow: list[Call], failed: list[Run]) -> list[Call]:
    """Returns the steps of the workflow that most failed runs went past without trying."""

    def went_past(run: Run, place: int) -> bool:
        kinds = {call.kind for call in [*run.calls, *(failure.call for failure in run.failures)]}
        return workflow[place].kind not in kinds and any(call.kind in kinds for call in workflow[place + 1 :])

    return [
        call
        for place, call in enumerate(workflow)
        if 2 * sum(went_past(run, place) for run in failed) > len(failed)
    ]
