"""Writes the text of `context`: what an agent should know to answer a query, within a token budget.

The budget is spent on what is needed most: the user's constraints and pinned nodes, then the task with its
lessons, then recall's hits, then the session's latest turns. Nothing here reads a store or a clock.
"""

from datetime import date, datetime

from treemem_core.languages.tokens import count_tokens, is_chinese
from treemem_core.prompts import constraints
from treemem_core.prompts.context_lines import MIN_LINE_TOKENS, ContextWriter, SpaceBackground
from treemem_core.prompts.profile import by_need
from treemem_schemas import ids
from treemem_schemas.api import Context, GetContext, Hit, Hits, Node

# A line has a dash, a word and a citation.
_SHORTEST_LINE_TOKENS = 4
_MAX_LINES = 1000
# Below this rank, a hit that is surely outdated is shown only if there is room to spare.
_HITS_WITH_THEIR_HISTORY = 3
_BUDGET_TOO_SMALL = "a context's budget is too small for all of the user's constraints and pinned nodes"
_NO_HIT_FITS = "a context's budget is too small for any of the hits"
# Shares of the tokens that are left when each part begins. What one part does not use goes to the others.
_MAX_LESSONS_SHARE = 0.25
_RESERVED_FOR_HITS = 0.4
_RESERVED_FOR_RECENT_TURNS = 0.25


def max_lines(budget: int) -> int:
    """Returns how many nodes of one kind are worth reading for a context of `budget` tokens."""
    return min(budget // MIN_LINE_TOKENS + 1, _MAX_LINES)


def max_essentials(budget: int) -> int:
    """Returns more constraints and pinned nodes than fit in `budget` tokens, so that a gap is noticed."""
    return min(budget // _SHORTEST_LINE_TOKENS + 1, _MAX_LINES)


def compose_context(
    request: GetContext, spaces: dict[str, SpaceBackground], hits: Hits, lessons: list[Hit], now: datetime
) -> tuple[Context, list[Hit]]:
    """Returns the context, and those of the hits and lessons that it shows.

    Args:
        spaces: The background of the request's space, and of each space in its `also`, by name.
        hits: What recall found for the query.
        lessons: The nodes of type `experience` that fit the query and the task, best first.
        now: Recent turns of this day are shown without a date.
    """
    own_space = spaces[request.space]
    # The query counts five times in choosing the language of the headings.
    sample = [request.query] * 5 + [node.text for node in [*own_space.essentials[:10], *hits.items[:10]]]
    writer = ContextWriter(request, spaces, is_chinese(sample), now, hits.items)
    prompt, notices = writer.prompt, list(hits.notices)

    essentials, guessed_constraints = _essentials(spaces, now.date())
    for name, node in essentials:
        writer.add(node, name, "constraint" if node.type == "constraint" else "pinned")
    tokens_for_hits = prompt.tokens_left if hits.items else 0.0
    for name, node in guessed_constraints:
        writer.add(node, name, "constraint", (1 - constraints.share_of_budget(node)) * tokens_for_hits)
    task_memories = writer.add_task(own_space.task) if own_space.task else []
    reserve = (1 - _MAX_LESSONS_SHARE) * prompt.tokens_left
    for lesson in lessons:
        writer.add(lesson, lesson.space, lesson.type, reserve)

    # Another task's progress would pass for this one's.
    own_hits = [
        hit
        for hit in hits.items
        if not (request.task and hit.task != request.task and hit.id == ids.progress_id(hit.task or ""))
    ]
    current_hits = [
        hit for rank, hit in enumerate(own_hits) if hit.valid_until is None or rank < _HITS_WITH_THEIR_HISTORY
    ]
    # The first pass keeps tokens back for the later parts. The second offers every part what is left.
    first_pass = (
        _RESERVED_FOR_HITS * prompt.tokens_left if hits.items else 0.0,
        _RESERVED_FOR_RECENT_TURNS * prompt.tokens_left if own_space.recent_turns else 0.0,
    )
    for is_last_pass, (hits_reserve, turns_reserve) in enumerate((first_pass, (0.0, 0.0))):
        for node in task_memories:
            writer.add(node, request.space, node.type, hits_reserve + turns_reserve)
        wanted = own_hits if is_last_pass else current_hits
        for hit in writer.shorten(wanted, prompt.tokens_left - turns_reserve):
            if writer.repeats(hit):
                continue
            in_session = request.session and (hit.space, hit.session) == (request.space, request.session)
            writer.add(hit, hit.space, "recent" if in_session and hit.role else hit.type, turns_reserve)
        for node in own_space.recent_turns:
            if not writer.add(node, request.space, "recent"):
                break  # an older turn that happens to be shorter must not take its place
    for name, node in guessed_constraints:
        writer.add(node, name, "constraint")
    for node in by_need(own_space.user_memories):
        writer.add(node, request.space, node.type)
    if not all(writer.covers(node, name) for name, node in [*essentials, *guessed_constraints]):
        notices.append(_BUDGET_TOO_SMALL)
    elif own_hits and not writer.shown:
        notices.append(_NO_HIT_FITS)

    text = prompt.text()
    shown_hits = {(h.space, h.id): h for h in [*hits.items, *lessons] if (h.space, h.id) in writer.shown}
    context = Context(
        text=text, nodes=list(writer.shown.values()), tokens=count_tokens(text), notices=notices
    )
    return context, list(shown_hits.values())


def _essentials(
    spaces: dict[str, SpaceBackground], today: date
) -> tuple[list[tuple[str, Node]], list[tuple[str, Node]]]:
    """Returns, with their spaces, what heads a context, and the constraints that do if there is room."""
    essentials: list[tuple[str, Node]] = []
    guessed: list[tuple[str, Node]] = []
    for name, space in spaces.items():
        for node in space.essentials:
            is_extracted = node.id in space.extracted_ids
            if is_extracted and constraints.has_lapsed(node, today):
                continue
            group = guessed if is_extracted and constraints.may_give_way(node) else essentials
            group.append((name, node))
    guessed.sort(key=lambda pair: -pair[1].importance)
    return sorted(essentials, key=lambda pair: pair[1].type != "constraint"), guessed
