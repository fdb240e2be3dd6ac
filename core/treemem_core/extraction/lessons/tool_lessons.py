"""Defines the lessons about a tool: one for the calls that worked, and one for each of its errors."""

from collections.abc import Iterable, Iterator
from typing import Literal

from treemem_core.extraction.lessons.calls import Call
from treemem_core.extraction.lessons.error_lines import in_quotes
from treemem_core.extraction.lessons.lesson import Case, Lesson
from treemem_core.extraction.lessons.mends import Failure
from treemem_core.extraction.lessons.runs import Run
from treemem_core.extraction.lessons.slots import Slots

_MAX_TOOLS_OF_A_RUN = 12
_MAX_SHOWN_CALLS = 4
_MAX_SHOWN_MENDS = 3
# Once this many tasks have shown how a tool is called, only a new way to call it is worth a new version.
_ENOUGH_CASES = 3


class Usage(Case):
    """The calls of one tool that worked in a task, one for each way to call it."""

    calls: list[Call]


class UsageLesson(Lesson[Usage]):
    """The arguments that have worked for one tool."""

    kind: Literal["usage"] = "usage"

    def calls(self) -> list[Call]:
        """Returns the calls that worked, latest first."""
        return [call for case in reversed(self.cases) for call in case.calls]

    def learns_from(self, usage: Usage) -> bool:
        """Returns whether a task's calls add anything."""
        return len(self.cases) < _ENOUGH_CASES or not {*map(_form, usage.calls)} <= {
            *map(_form, self.calls())
        }

    def tools(self) -> list[str]:
        calls = self.calls()
        return _names([calls[0].name, *(call.tool for call in calls)])

    def lines(self) -> Iterator[tuple[str, str]]:
        calls = self.calls()
        texts = dict.fromkeys(call.text() for call in [*_one_of_each_form(calls), *calls])
        title = _title(calls[0].name, calls[0])
        yield self.label("arguments").format(title), "; ".join(list(texts)[:_MAX_SHOWN_CALLS])


class Incident(Case):
    """One task's meeting with an error."""

    failure: Failure


class ErrorLesson(Lesson[Incident]):
    """One error of one tool, with what has mended it."""

    kind: Literal["error"] = "error"

    def failures(self) -> list[Failure]:
        """Returns the failures. Those that were surely mended come first, then those of successful tasks."""
        latest_first = self.cases[::-1]
        cases = sorted(latest_first, key=lambda case: (-case.failure.certainty, not case.succeeded))
        return [case.failure for case in cases]

    def tools(self) -> list[str]:
        failures = self.failures()
        return _names([failures[0].program, *(failure.call.tool for failure in failures)])

    def lines(self) -> Iterator[tuple[str, str]]:
        failures, slots = self.failures(), Slots()
        best = failures[0]
        # Failures are generalised together if they were mended in the same way.
        ways: dict[tuple[str, ...], dict[int, Failure]] = {}
        for number, failure in enumerate(failures):
            if failure.certainty == best.certainty:
                ways.setdefault(tuple(call.kind for call in failure.calls()), {})[number] = failure
        texts = [
            [
                slots.call({number: failure.calls()[place] for number, failure in alike.items()}).text()
                for place in range(len(kinds))
            ]
            for kinds, alike in list(ways.items())[:_MAX_SHOWN_MENDS]
        ]
        yield self.label("error").format(_title(best.program, best.call)), in_quotes(best.error)
        yield self.label("call"), texts[0][0] if best.call.arguments else ""
        for (failed_call, *mend), alike in zip(texts, ways.values(), strict=False):
            is_retry = all(one.mend and one.mend[-1].text() == one.call.text() for one in alike.values())
            if is_retry:
                mend[-1] = self.label("retry") if failed_call == texts[0][0] else failed_call
            yield self.label("guess" if best.is_guess else "mend"), " → ".join(mend)


def usages(run: Run) -> dict[str, Usage]:
    """Returns how a run called each of its tools that took arguments, by the tool's name in lower case."""
    calls_by_name: dict[str, list[Call]] = {}
    for call in reversed(run.calls):
        if call.arguments and call.text() != f"`{call.name}`":
            calls_by_name.setdefault(call.name.lower(), []).append(call)
    found = {}
    for name, all_calls in list(calls_by_name.items())[:_MAX_TOOLS_OF_A_RUN]:
        calls = _one_of_each_form(all_calls)[:_MAX_SHOWN_CALLS]
        sources = [call.turn for call in calls]
        found[name] = Usage(
            task=run.task, succeeded=run.succeeded, chinese=run.chinese, sources=sources, calls=calls
        )
    return found


def incidents(run: Run) -> dict[str, Incident]:
    """Returns a run's errors, by the key of each."""
    return {
        failure.key: Incident(
            task=run.task,
            succeeded=run.succeeded,
            chinese=run.chinese,
            sources=failure.sources(),
            failure=failure,
        )
        for failure in run.failures
    }


def _form(call: Call) -> tuple[str, frozenset[str]]:
    return call.kind, call.options


def _one_of_each_form(calls: list[Call]) -> list[Call]:
    first_calls: dict[tuple[str, frozenset[str]], Call] = {}
    for call in calls:
        first_calls.setdefault(_form(call), call)
    return list(first_calls.values())


def _names(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in names))


def _title(name: str, call: Call) -> str:
    """Returns a tool's name, or a program's with the shell tool that ran it."""
    return name if name == call.tool else f"{name} ({call.tool})"
