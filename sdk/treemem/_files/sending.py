"""Appends the items of a checked file to a space, a page at a time, and finds out how each one ended."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from treemem._attachments import upload
from treemem._files.plan import ImportPlan
from treemem._files.records import Item
from treemem._files.retiring import compare_memories
from treemem._files.retiring_turns import TurnComparison, compare_turns
from treemem._space import Space
from treemem._transport import EncodedEvent
from treemem_events.codec import Message
from treemem_schemas.api import EventRecord, Events, ImportedPage, ImportReport, Page
from treemem_schemas.errors import Conflict, InvalidInput, Unauthorized
from treemem_schemas.limits import Limits
from treemem_schemas.position import Position

ItemPage = list[tuple[Item, Message]]
MAX_PAGE_EVENTS = 500
# What a history's line takes besides its event.
_LINE_OVERHEAD_BYTES = 500
# Reading outcomes means waiting for the fold, so it is done after this many events, and not after each page.
_MAX_UNCHECKED_EVENTS = 10_000
_MAY_NOT_COMPARE = "this token may not read, so what an earlier import wrote stays, even if the file lacks it"


@dataclass
class _Outcomes:
    """How the items that have been sent so far ended.

    Attributes:
        rejected: The line and the reason of each rejected item.
        unchecked: The line of each item whose outcome has not been read yet, by its position in the log.
    """

    written: int = 0
    duplicates: int = 0
    rejected: list[tuple[int, str]] = field(default_factory=list)
    unchecked: dict[Position, int] = field(default_factory=dict)


async def send(space: Space, plan: ImportPlan, progress: Callable[[int, int], object] | None) -> ImportReport:
    """Appends all of a plan's items, and returns the report. Raises `Conflict` if any were rejected."""
    await space.flush()
    attachments = plan.attachments()
    while attachment := await space.transport.backend.call(lambda: next(attachments, None)):
        await upload(space, attachment.sha256, attachment.base64, space.transport.settings.timeout)
    turns = await _compare_turns(space, plan)
    pages, outcomes, sent = _paginate(plan, space.transport.settings.limits), _Outcomes(), 0
    while page := await space.transport.backend.call(partial(next, pages, ItemPage())):
        sent += len(page)
        if plan.history_id:
            await _send_history_page(space, plan, page, sent == plan.count, outcomes)
        else:
            await _append_page(space, [one for one in page if not turns.leaves_out(one[0])], outcomes)
            if len(outcomes.unchecked) >= (1 if sent == plan.count else _MAX_UNCHECKED_EVENTS):
                await _read_outcomes(space, plan, outcomes)
        if progress:
            progress(sent, plan.count)
    if sent != plan.count:
        raise InvalidInput("the file changed while it was being imported; run the import again")
    plan.notices += await _retire(space, plan, turns)
    if outcomes.rejected:
        line, reason = min(outcomes.rejected)
        fix = "import it into a new space" if plan.history_id else "another --idempotency-key writes all anew"
        raise Conflict(
            f"line {line}: {reason}. {len(outcomes.rejected)} of {plan.count} items were rejected, and the "
            f"rest are in; {fix}"
        )
    return plan.report(outcomes.written, outcomes.duplicates)


async def _compare_turns(space: Space, plan: ImportPlan) -> TurnComparison:
    try:
        return await compare_turns(space, plan.changes, plan.options.task)
    except Unauthorized:
        plan.notices.append(_MAY_NOT_COMPARE)
        return TurnComparison()


async def _retire(space: Space, plan: ImportPlan, turns: TurnComparison) -> list[str]:
    """Forgets what earlier imports wrote and is outdated, and restores what has returned. Returns notices."""
    notices = [*turns.notices(), *await turns.revisions.write(space)]
    try:
        memories = await compare_memories(space, plan.changes, plan.options.task)
    except Unauthorized:
        return [] if _MAY_NOT_COMPARE in plan.notices else [_MAY_NOT_COMPARE]
    return notices + await memories.write(space)


def _paginate(plan: ImportPlan, limits: Limits) -> Iterator[ItemPage]:
    """Yields the encoded items in pages that each fit one request."""
    max_events, max_bytes = min(MAX_PAGE_EVENTS, limits.request_events), limits.request_bytes // 4
    page, size = ItemPage(), 0
    for item in plan.items():
        message = plan.encode(item)
        if page and (len(page) == max_events or size + len(message.value) > max_bytes):
            yield page
            page, size = [], 0
        page.append((item, message))
        size += len(message.value) + _LINE_OVERHEAD_BYTES
    yield page


async def _send_history_page(
    space: Space, plan: ImportPlan, page: ItemPage, is_last: bool, outcomes: _Outcomes
) -> None:
    """Sends a page of a history to the API, which alone may append the workers' events that it holds."""
    items = {Position.parse(item.history_line["position"]): item for item, _ in page if item.history_line}
    params = {**space.write_params, "history": plan.history_id, "erases": plan.has_erasure, "last": is_last}
    lines = [item.history_line for item in items.values()]
    reply = await space.transport.request("import_file", {**params, "lines": lines}, ImportedPage)
    outcomes.written += reply.written
    outcomes.duplicates += reply.duplicates
    outcomes.rejected += [(items[position].line, reason) for position, reason in reply.rejected.items()]


async def _append_page(space: Space, page: ItemPage, outcomes: _Outcomes) -> None:
    """Appends a page of any other format, by the same path as the client's own writes."""
    if not page:
        return
    appended = await space.transport.append([EncodedEvent(item.event, message) for item, message in page])
    positions = [acknowledgement.position for acknowledgement in appended]
    space.transport.positions.record(space.name, positions[-1])
    outcomes.unchecked.update(zip(positions, (item.line for item, _ in page), strict=True))


async def _read_outcomes(space: Space, plan: ImportPlan, outcomes: _Outcomes) -> None:
    """Waits until the unchecked items have been folded, and counts how they ended."""
    lines, outcomes.unchecked = outcomes.unchecked, {}
    filters = {"since": min(lines), "until": max(lines), "agent": None}
    try:
        records = await space.read_all("events", Events, Page[EventRecord], {}, **filters)
    except Unauthorized:
        if not outcomes.written:
            plan.notices.append("this token may not read, so duplicates and rejections count as written")
        outcomes.written += len(lines)
        return
    for record in (record for record in records if record.position in lines):
        if record.outcome == "applied":
            outcomes.written += 1
        elif record.outcome == "duplicate":
            outcomes.duplicates += 1
        else:
            outcomes.rejected.append((lines[record.position], record.reason or ""))
