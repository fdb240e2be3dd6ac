"""Says which extra to install, when an integration's framework is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        advice = f"{error}; install treemem with its extra: pip install '.[{extra}]'"
        raise type(error)(advice, name=error.name) from None
