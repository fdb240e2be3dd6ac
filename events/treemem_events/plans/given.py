"""Turns the arguments of `plan` into an event."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from treemem_events.plans.numbering import ListedStep, number_steps
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event, Planned
from treemem_schemas.fields import Many, Model, Name, Text, validated
from treemem_schemas.limits import Limits
from treemem_schemas.writes import Write, make_event

_FORMS = 'a title, or {"title": …, "steps": […]}'


class Plan(Write):
    """Gives a task a plan, in place of any that it has. A step whose title stays keeps its status."""

    task: Name
    steps: Many[Any] = Field(description=f"Each step is {_FORMS}.")


class _Title(Model):
    """Validates the title of a step."""

    title: Text


def plan_event(tenant: str, arguments: Mapping[str, Any], limits: Limits) -> Event:
    """Returns the event that gives a task these steps. Raises `InvalidInput`, naming the step at fault."""
    if isinstance(arguments.get("steps"), set | frozenset):
        raise InvalidInput("steps: expected a list, since a set has no order")
    request = validated(Plan, arguments)
    listed = []
    for step in _flatten(request.steps, (), limits):
        listed.append(step)
        limits.check("plan_steps", "the number of steps read so far", len(listed))
    steps, titles = number_steps(request.task, listed)
    return make_event(Planned, tenant, {**arguments, "steps": steps, "texts": titles})


def _flatten(
    steps: list[Any] | tuple[Any, ...], parent: tuple[int, ...], limits: Limits
) -> Iterator[ListedStep]:
    """Yields nested steps in reading order. `parent` is the number of the step that they belong to."""
    for index, step in enumerate(steps, 1):
        place = (*parent, index)
        name = f"step {'.'.join(map(str, place))}"
        limits.check("plan_levels", f"the level of {name}", len(place))
        try:
            title, children = _title_and_children(step)
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error}") from None
        limits.check_text("memory_bytes", f"the title of {name}", title)
        yield ListedStep(len(parent), title.strip())
        yield from _flatten(children, place, limits)


def _title_and_children(step: Any) -> tuple[str, list[Any] | tuple[Any, ...]]:
    if isinstance(step, str):
        step = {"title": step}
    if not isinstance(step, Mapping):
        raise InvalidInput(f"expected {_FORMS}, not {type(step).__name__}")
    fields = dict(step)
    children = fields.pop("steps", None)
    if not isinstance(children, list | tuple | None):
        raise InvalidInput(f"its steps must be a list, not {type(children).__name__}")
    if "status" in fields:
        raise InvalidInput("a plan gives no status; call `mark` for that")
    return validated(_Title, fields).title, children or []
