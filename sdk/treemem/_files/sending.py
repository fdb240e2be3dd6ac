"""Writes what a plan holds, a page at a time, and learns how each item ended."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from treemem._files.items import Item
from treemem._files.plan import Plan
from treemem._space import Space
from treemem_events.codec import Message
from treemem_schemas.api.common import Page
from treemem_schemas.api.journal import EventRecord, Events
from treemem_schemas.api.transfer import ImportedPage, ImportReport
from treemem_schemas.errors import Conflict, InvalidInput, Unauthorized
from treemem_schemas.limits import Limits
from treemem_schemas.position import Position

Sheaf = list[tuple[Item, Message]]
PAGE_EVENTS = 500
# What a history's line holds beside its event.
_LINE_BYTES = 500
# To learn outcomes is to wait for the fold, which is not done for each page.
_MOST_UNCHECKED = 10_000


@dataclass
class _Tally:
    written: int = 0
    duplicates: int = 0
    rejected: list[tuple[int, str]] = field(default_factory=list)
    unchecked: dict[Position, int] = field(default_factory=dict)


async def send(space: Space, plan: Plan, progress: Callable[[int, int], object] | None) -> ImportReport:
    await space.flush()
    pages, tally, done = _pages(plan, space.link.settings.limits), _Tally(), 0
    while page := await space.link.waiting.call(partial(next, pages, Sheaf())):
        done += len(page)
        if plan.history:
            await _send_history(space, plan, page, done == plan.count, tally)
        else:
            await _send_writes(space, page, tally)
            if done == plan.count or len(tally.unchecked) >= _MOST_UNCHECKED:
                await _check(space, plan, tally)
        if progress:
            progress(done, plan.count)
    if done != plan.count:
        raise InvalidInput("the file changed while it was being imported; run the import again")
    if tally.rejected:
        line, reason = min(tally.rejected)
        raise Conflict(
            f"line {line}: {reason}. {len(tally.rejected)} of {plan.count} items were rejected, and the rest "
            "are in; "
            + ("import it into a new space" if plan.history else "another --idempotency-key writes all anew")
        )
    return plan.report(tally.written, tally.duplicates)


def _pages(plan: Plan, limits: Limits) -> Iterator[Sheaf]:
    most, room = min(PAGE_EVENTS, limits.request_events), limits.request_bytes // 4
    page, size = Sheaf(), 0
    for item in plan.items():
        message = plan.message(item)
        if page and (len(page) == most or size + len(message.value) > room):
            yield page
            page, size = [], 0
        page.append((item, message))
        size += len(message.value) + _LINE_BYTES
    yield page


async def _send_history(space: Space, plan: Plan, page: Sheaf, last: bool, tally: _Tally) -> None:
    lines = {Position.parse(item.whole["position"]): item for item, _ in page if item.whole}
    request = {"history": plan.history, "erases": plan.erases, "last": last}
    given = {**space.writer, **request, "lines": [item.whole for item in lines.values()]}
    answer = await space.link.ask("import_file", given, ImportedPage, None)
    tally.written += answer.written
    tally.duplicates += answer.duplicates
    tally.rejected += [(lines[position].line, reason) for position, reason in answer.rejected.items()]


async def _send_writes(space: Space, page: Sheaf, tally: _Tally) -> None:
    positions = await space.link.append([message for _, message in page])
    space.link.positions.note(space.name, positions[-1])
    tally.unchecked.update(zip(positions, (item.line for item, _ in page), strict=True))


async def _check(space: Space, plan: Plan, tally: _Tally) -> None:
    lines, tally.unchecked = tally.unchecked, {}
    between = {"since": min(lines), "until": max(lines), "agent": None}
    try:
        records = await space.read_all("events", Events, Page[EventRecord], between)
    except Unauthorized:
        if not tally.written:
            plan.notices.append("this token may not read, so duplicates and rejections count as written")
        tally.written += len(lines)
        return
    for record in (record for record in records if record.position in lines):
        tally.written += record.outcome == "applied"
        tally.duplicates += record.outcome == "duplicate"
        if record.outcome == "rejected":
            tally.rejected.append((lines[record.position], record.reason or ""))
