"""Defines what the readers of all formats share: records, items, and the names that a field may have."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple

import orjson

from treemem_schemas.api.transfer import DateOrder, ImportFormat
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event
from treemem_schemas.fields import Model, Name

# The names that a file may use for each field. If a record has several of them, the earliest here wins.
_ALIASES = {
    "text": "text memory fact content message statement note notes 内容 记忆 事实 文本 正文 消息 內容 記憶",
    "at": "at datetime timestamp date time created_at created create_time 日期时间 日期 时间 创建时间 時間",
    "type": "type 类型 類型",
    "key": "key 键",
    "task": "task 任务",
    "path": "path 路径",
    "tags": "tags tag labels categories category 标签 分类 类别 標籤",
    "entities": "entities 实体",
    "importance": "importance 重要性 重要度",
    "confidence": "confidence 置信度",
    "pinned": "pinned 置顶",
    "source": "source 来源",
    "ttl": "ttl",
    "metadata": "metadata 元数据",
    "role": "role 角色",
    "session": "session session_id conversation_id thread_id chat_id 会话",
}
_FIELD_AND_RANK_BY_ALIAS = {
    alias.replace("_", ""): (field, rank)
    for field, aliases in _ALIASES.items()
    for rank, alias in enumerate(aliases.split())
}
# A record with `memory`, `id` and one of these fields is one of mem0's.
MEM0_MARKERS = ("hash", "user_id", "agent_id", "run_id", "updated_at", "categories")
# Matches 64 characters in a row that could all be combining marks.
_RUN_OF_MARKS = re.compile(r"((?:[^\w\0-\x7f]|[\uff9e\uff9f]){64})")


class ImportOptions(Model):
    """The arguments of `import_file` that decide how a file is read."""

    format: ImportFormat | None = None
    session: Name | None = None
    task: Name | None = None
    encoding: Name | None = None
    date_order: DateOrder | None = None
    idempotency_key: Name | None = None


class Record(NamedTuple):
    """A JSON object or a table's row.

    Attributes:
        line: The line on which it begins.
        fields: Its values, under the names that the file uses.
        group: A number that the records of one JSON list share.
        conversation: For a record in a list of `messages`, the other fields of the object that has the list.
    """

    line: int
    fields: dict[str, Any]
    group: int = 0
    conversation: Mapping[str, Any] = {}


class Item(NamedTuple):
    """An event to append, and its line in the file. For a history, `history_line` is the whole line."""

    line: int
    event: Event
    history_line: dict[str, Any] | None = None


def normalise_unicode(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Returns the text in a Unicode normal form, in linear time.

    Python sorts a run of combining marks in quadratic time, so a run longer than any real one is split.
    """
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, part) for part in _RUN_OF_MARKS.split(text))


def normalise_name(name: str) -> str:
    """Returns a name in lower case, with underscores between its words: "Created At" gives `created_at`."""
    return re.sub(r"[\s_-]+", "_", normalise_unicode("NFKC", name).strip("\ufeff\u200b \t\n").casefold())


def resolve_fields(fields: Mapping[str, Any]) -> dict[str, str]:
    """Returns the record's own name for each known field that it has, such as `{"text": "Memory"}`."""
    known = [(entry, name) for name in fields if (entry := _look_up_alias(name))]
    return {field: name for (field, _), name in sorted(known, reverse=True)}


@lru_cache(maxsize=1024)
def _look_up_alias(name: str) -> tuple[str, int] | None:
    return _FIELD_AND_RANK_BY_ALIAS.get(normalise_name(name).replace("_", ""))


def fingerprint(*parts: Any) -> str:
    """Returns a hash of JSON values and models, from which an imported event gets its id.

    The hash is the same whether accents are composed or, as macOS may save them, decomposed.
    """
    text = orjson.dumps(parts, option=orjson.OPT_SORT_KEYS, default=Model.model_dump).decode()
    return sha256(normalise_unicode("NFC", text).encode()).hexdigest()


@contextmanager
def errors_on_line(line: int) -> Iterator[None]:
    """Puts the line's number before the message of any `InvalidInput` that the block raises."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"line {line}: {error}") from None
