"""Takes secrets out of content before the log, where they could not be edited."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

from treemem_events.masking import contacts, credentials, numbers
from treemem_events.masking.rule import DIGITS, Rule
from treemem_schemas.events import ClaimEnded, Event, Statement, Updated

_RULES: dict[str, list[Rule]] = {
    "credentials": credentials.RULES,
    "national_ids": numbers.NATIONAL_IDS,
    "cards": numbers.CARDS,
    "emails": contacts.EMAILS,
    "phones": contacts.PHONES,
}
_SHORTEST_NUMBER = 10**10


def masked(event: Event, kinds: Collection[str]) -> Event:
    """A worker's event holds only what other events did, and is left as it is."""
    data = event.data
    if not (kinds and isinstance(data, Statement | Updated | ClaimEnded)):
        return event
    content = getattr(data, "content", None)
    given = {name: value for name, value in vars(content).items() if value} if content else {}
    changed = {name: new for name, old in given.items() if (new := mask(old, kinds)) != old}
    if not (content and changed):
        return event
    return replace(event, data=data.model_copy(update={"content": content.model_copy(update=changed)}))


@cache
def _chosen(kinds: tuple[str, ...]) -> tuple[list[Rule], set[str]]:
    """With all of their hints, none of which most texts hold."""
    rules = [rule for kind, rules in _RULES.items() if kind in kinds for rule in rules]
    return rules, {hint for rule in rules for hint in rule.hints}


def mask(value: Any, kinds: Collection[str]) -> Any:
    """Takes any JSON value. Masking it twice gives what masking it once does."""
    match value:
        case str():
            lower, (rules, hints) = value.lower(), _chosen(tuple(kinds))
            if DIGITS.search(value) or any(map(lower.__contains__, hints)):
                for rule in rules:
                    value = rule.apply(value, lower)
        case int() if abs(value) >= _SHORTEST_NUMBER and (text := mask(str(value), kinds)) != str(value):
            return text
        case list() | tuple():
            return [mask(item, kinds) for item in value]
        case dict():
            secret = credentials.is_secret if "credentials" in kinds else lambda *_: False
            return {k: credentials.MARK if secret(k, v) else mask(v, kinds) for k, v in value.items()}
    return value
