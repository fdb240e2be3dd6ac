"""Writes an episode's text and lists its entities. Apart from a few labels, every word is from its turns."""

from itertools import accumulate

from treemem_core.extraction.episodes.actions import objects_in
from treemem_core.extraction.episodes.boundaries import Episode
from treemem_core.extraction.episodes.nodes import Wanted
from treemem_core.extraction.episodes.quotes import shorten
from treemem_core.extraction.episodes.runs import Attempt, Outcome, Run
from treemem_core.languages.entities import entities
from treemem_core.languages.tokens import count_tokens, is_chinese
from treemem_schemas.data import NodeContent
from treemem_schemas.prompt_injection import looks_like_injection

# Each label in English, then in Chinese.
_LABELS = {
    "done": ("Done", "已完成"),
    "failed": ("Failed", "失败"),
    "open": ("No result yet", "尚无结果"),
    "unknown": ("No result recorded", "未记录结果"),
    "has_failed": (" (failed)", "（失败）"),
    "colon": (": ", "："),
    "comma": (", ", "、"),
    "stop": (". ", "。"),
}
_MAX_PURPOSE_TOKENS = 32
_MAX_ACTIONS_TOKENS = 55
_MAX_REPORT_TOKENS = 36
_MAX_TOKENS_PER_TOOL = 24
_MAX_ENTITIES = 16
_MAX_ENTITY_CHARS = 100


def describe(episode: Episode, chinese: bool | None) -> Wanted:
    """Returns the node of an episode. If the task's language is not known, the episode's own decides."""
    run, outcome = episode.run, episode.outcome
    purpose = shorten(run.purpose().rstrip("?？"), _MAX_PURPOSE_TOKENS)
    report = shorten(episode.ending.report, _MAX_REPORT_TOKENS) if episode.ending else ""
    quote = _deciding_quote(run, outcome)
    if chinese is None:
        chinese = is_chinese([purpose, report, *(one.action.detail for one in run.attempts), quote])
    labels = {name: pair[chinese] for name, pair in _LABELS.items()}

    done = labels["colon"].join(filter(None, [purpose[:1].upper() + purpose[1:], _actions(run, labels)]))
    ended = f"{labels[outcome]} → {quote}" if quote else labels[outcome]
    if outcome == "unknown" and report:  # the agent's own words are all that is known
        ended = ""
    parts = [part.rstrip(".。") for part in (done, ended, report) if part]
    text = (labels["stop"].join(parts) + labels["stop"]).strip().replace("….", "…")
    names = [name for one in run.attempts for name in one.action.objects]
    for said in (purpose, quote, report):
        names += objects_in(said)
    names += [name for said in (purpose, report) for name in entities(said.removesuffix("…"))]
    if looks_like_injection(text):  # parts that are harmless alone may make an order together
        text, names = labels[outcome], []

    first = run.attempts[0].turn
    turns = [*run.body, *([episode.ending] if episode.ending else [])]
    # The first source identifies the node. The last gives it its step, which a late result may have left.
    last = next((turn for turn in reversed(turns[1:]) if turn.is_beside(first)), turns[-1])
    content = NodeContent(
        text=text,
        tags=["episode"],
        metadata={"outcome": outcome},
        entities=_distinct(names) or None,
    )
    return Wanted(
        sources=[*(turn.id for turn in turns if turn is not last), last.id],
        path=first.path,
        source="agent",
        at=first.at,
        expires_at=min((turn.expires_at for turn in turns if turn.expires_at), default=None),
        content=content,
    )


def _deciding_quote(run: Run, outcome: Outcome) -> str:
    """Returns the quote of the failure that stands, or else of the last result if the run is done."""
    deciding = run.unmended_failure() if outcome == "failed" else run.attempts[-1]
    return deciding.result.quote if deciding and deciding.result and outcome in ("done", "failed") else ""


def _actions(run: Run, labels: dict[str, str]) -> str:
    """Lists the actions, with the calls of one tool together. If they are too many, some give way to "…"."""
    groups: dict[tuple[str, str], list[Attempt]] = {}
    for attempt in run.attempts:
        action = attempt.action
        if action.tool or action.detail:
            # Each command of a general tool, such as a shell, is listed by itself.
            is_named_by_tool = bool(action.tool) and action.verb == action.tool
            groups.setdefault((action.tool, "" if is_named_by_tool else action.detail), []).append(attempt)
    # A failure that stands is told after the list, so only the others are marked in it.
    failure = run.unmended_failure()
    items = [
        _group(attempts) + (labels["has_failed"] if _has_only_failed(attempts, failure) else "")
        for attempts in groups.values()
    ]
    kinds = [attempts[0].action.kind for attempts in groups.values()]
    # The first and the last always stay. Of the others, those that only look give way first.
    tokens = sum(map(count_tokens, items))
    for index in sorted(range(1, len(items) - 1), key=lambda index: kinds[index] != "look"):
        if tokens > _MAX_ACTIONS_TOKENS:
            tokens -= count_tokens(items[index])
            items[index] = "…"
    return labels["comma"].join(item for i, item in enumerate(items) if items[i - 1 : i + 1] != ["…", "…"])


def _group(attempts: list[Attempt]) -> str:
    """Returns one tool's calls in the form `pay(HZ-1; HZ-2)`, or an action in plain text as it was."""
    tool = attempts[0].action.tool
    details = list(dict.fromkeys(one.action.detail for one in attempts if one.action.detail))
    totals = accumulate(map(count_tokens, details))
    fitting = max(1, sum(total <= _MAX_TOKENS_PER_TOOL for total in totals))
    details = [*details[:fitting], "…"] if fitting < len(details) else details
    return f"{tool}({'; '.join(details)})" if tool and details else tool or details[0]


def _has_only_failed(attempts: list[Attempt], except_for: Attempt | None) -> bool:
    return all(one.failed and one is not except_for for one in attempts)


def _distinct(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if len(name) <= _MAX_ENTITY_CHARS][:_MAX_ENTITIES]
