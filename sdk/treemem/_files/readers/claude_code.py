"""Reads a Claude Code transcript, which has an entry on each line. Each entry names the one before it."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any, NamedTuple

from treemem._files.readers.source import Shape, Source, message
from treemem._files.records import Item, Record


class _Message(Shape):
    content: str | list[Any] | None = None


class _Entry(Shape):
    type: str
    uuid: str | None = None
    parentUuid: str | None = None
    logicalParentUuid: str | None = None  # The entry before a compaction.
    sessionId: str | None = None
    timestamp: Any = None
    message: _Message | str | None = None
    attachment: Any = None
    isSidechain: bool | None = None
    isMeta: bool | None = None
    isCompactSummary: bool | None = None
    isApiErrorMessage: bool | None = None

    @property
    def content(self) -> str | list[Any] | None:
        """What was said. A prompt that was typed while Claude worked is stored as an attachment."""
        match self.attachment:
            case {"type": "queued_command", "commandMode": "prompt", "prompt": str() | list() as prompt}:
                return prompt
        if self.type not in ("user", "assistant"):
            return None
        return self.message.content if isinstance(self.message, _Message) else self.message

    @property
    def is_generated(self) -> bool:
        """Whether Claude Code wrote it in the name of the user or of the model."""
        return bool(self.isMeta or self.isCompactSummary or self.isApiErrorMessage)

    @property
    def is_prompt(self) -> bool:
        """Whether the user typed it. The results of tools have the type `user` too."""
        if self.type != "user" or self.is_generated or not self.content:
            return False
        return not any(isinstance(block, dict) and "tool_use_id" in block for block in self.content)


class _Link(NamedTuple):
    """An entry's place in the tree. `follows` is the last message above it, or else its session."""

    parent: str | None
    follows: str | None
    is_prompt: bool
    is_message: bool


def recognises(record: Record) -> bool:
    """Returns whether a record is an entry of the conversation."""
    fields = record.fields
    return {"type", "uuid", "sessionId"} <= fields.keys() and (
        "parentUuid" in fields or isinstance(fields.get("message"), dict)
    )


def read(source: Source) -> Iterator[Item]:
    """Yields the turns of the main conversation, without those that a rewind took back."""
    rewound = _rewound_ids(source)
    source.left_out.clear()  # The first pass has counted too.
    for session, entries in groupby(_main_entries(source), lambda numbered: numbered[1].sessionId):
        # A resumed transcript may begin with the end of another session, and then does not replace all of it.
        first, rewound_times = next(entries), list[Any]()
        messages = _messages(chain([first], entries), rewound, rewound_times, source)  # noqa: B031
        origin = f"claude_code:{session}:{first[1].uuid}"
        yield from source.conversation(origin, session, messages, rewound_times)


def _main_entries(source: Source) -> Iterator[tuple[int, _Entry]]:
    """Yields each message of the main conversation once, with its line."""
    seen = set[str | None]()
    for record in source.objects():
        entry = source.parse(_Entry, record)
        if entry.uuid and entry.uuid in seen:  # A compaction may write earlier entries again.
            continue
        seen.add(entry.uuid)
        if not entry.content:
            source.left_out["lines that are no messages, such as summaries and snapshots,"] += 1
        elif entry.isSidechain:
            source.left_out["messages of subagents"] += 1
        else:
            yield record.line, entry


def _messages(
    entries: Iterable[tuple[int, _Entry]], rewound: set[str], rewound_times: list[Any], source: Source
) -> Iterator[Record]:
    """Yields the messages to import, and adds the time of each rewound one to `rewound_times`."""
    for line, entry in entries:
        if entry.uuid in rewound:
            source.left_out["messages that were rewound"] += 1
            rewound_times.append(entry.timestamp)
        elif entry.is_generated:
            source.left_out["messages that Claude Code wrote itself"] += 1
        else:
            fields = {"role": "assistant" if entry.type == "assistant" else "user", "content": entry.content}
            yield message(line, fields, entry.timestamp, {"session": entry.sessionId})


def _rewound_ids(source: Source) -> set[str]:
    """Returns the entries below each prompt in whose place the user typed another.

    Parallel tool calls fork the tree too, so only a fork between prompts counts. Of those prompts, the one
    whose branch was written to last is current.
    """
    links = _read_links(source)
    last_written: dict[str | None, int] = {}
    for number, (id, link) in reversed(list(enumerate(links.items()))):
        last_written[link.parent] = max(last_written.get(link.parent, 0), last_written.setdefault(id, number))
    # A prompt with no entry above or below it is in no tree.
    linked = {link.parent for link in links.values()} | {id for id, link in links.items() if link.parent}
    prompts = [id for id, link in links.items() if link.is_prompt and id in linked]
    current = {links[id].follows: id for id in sorted(prompts, key=last_written.__getitem__)}
    rewound = set(prompts) - set(current.values())
    for id, link in links.items():
        if link.parent in rewound:
            rewound.add(id)
    return rewound


def _read_links(source: Source) -> dict[str, _Link]:
    links: dict[str, _Link] = {}
    for record in source.objects():
        entry = source.parse(_Entry, record)
        if entry.uuid and entry.uuid not in links and not entry.isSidechain:
            parent = entry.parentUuid or entry.logicalParentUuid
            above = links.get(parent or "")
            follows = above.follows if above and not above.is_message else parent or entry.sessionId
            links[entry.uuid] = _Link(
                parent, follows, entry.is_prompt, bool(entry.content and not entry.isMeta)
            )
    return links
