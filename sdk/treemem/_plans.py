"""Defines the calls that write and read a task's plan."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Unpack

from treemem._client_call import client_call
from treemem._receipts import AsyncReceipt
from treemem._space import ReadOptions, Space
from treemem_events.plans import plan_event
from treemem_schemas.api import Page, Step, Steps
from treemem_schemas.events import Marked
from treemem_schemas.fields import StepStatus


class Plans:
    """The client's calls that write and read a task's plan."""

    _space: Space

    @client_call
    async def plan(
        self, task: str, steps: Sequence[str | Mapping[str, Any]], *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Gives a task a plan, in place of any that it has. A step whose title stays keeps its status.

        Args:
            task: The task's name. A task that does not exist is opened.
            steps: The steps in order. Each is a title, or `{"title": …, "steps": […]}` if it has parts.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt with the id of the task's branch.

        Raises:
            InvalidInput: A step is malformed, or the plan has too many steps or levels.
        """
        space, settings = self._space, self._space.transport.settings
        arguments = {"task": task, "steps": steps, "idempotency_key": idempotency_key} | space.write_params
        ((id, write),) = await space.write_all([plan_event(settings.tenant, arguments, settings.limits)])
        return AsyncReceipt(space, id, write)

    @client_call
    async def mark(
        self,
        task: str,
        step: str | int,
        status: StepStatus,
        result: str | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> AsyncReceipt:
        """Sets the status of a step. While it is `doing`, what this agent writes to the task hangs from it.

        Args:
            task: The task's name.
            step: The step's number, such as `"2.1"`. A step that has parts passes the mark on to them.
            status: `todo`, `doing`, `done`, `failed` or `skipped`.
            result: What came of the step. It is stored as a node of the type `result`.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt with the id of the result, if there is one. Its `wait` raises `NotFound` if the task
            has no such step.
        """
        params = {"task": task, "step": step, "status": status, "result": result}
        id, write = await self._space.write(Marked, params | {"idempotency_key": idempotency_key})
        return AsyncReceipt(self._space, id, write)

    @client_call
    async def steps(
        self, task: str, *, as_of: str | datetime | None = None, **options: Unpack[ReadOptions]
    ) -> list[Step]:
        """Returns a task's steps in reading order. It sees the writes of every client.

        Args:
            task: The task's name.
            as_of: A position, such as a snapshot's, or a time. It gives the plan as it was then.
            **options: The options of every read.

        Raises:
            NotFound: The space has no such task.
        """
        return await self._space.read_all("steps", Steps, Page[Step], options, task=task, as_of=as_of)
