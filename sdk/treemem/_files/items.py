"""What the readers of each format share."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from treemem_schemas.api.transfer import DateOrder, ImportFormat
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event
from treemem_schemas.fields import Model, Name

# Where a record has several names of one field, the earliest here is the field.
NAMES = {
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
_FIELDS = {
    name.replace("_", ""): (field, rank)
    for field, names in NAMES.items()
    for rank, name in enumerate(names.split())
}


class Options(Model):
    format: ImportFormat | None = None
    session: Name | None = None
    task: Name | None = None
    encoding: Name | None = None
    date_order: DateOrder | None = None
    idempotency_key: Name | None = None


class Record(NamedTuple):
    """An object or a row. Those of one list share a `group`, and `around` is the object that holds it."""

    line: int
    value: dict[str, Any]
    group: int = 0
    around: Mapping[str, Any] = {}


class Item(NamedTuple):
    """An event to append. One of a history comes with its whole line."""

    line: int
    event: Event
    whole: dict[str, Any] | None = None


def tidy(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip("\ufeff\u200b \t\n").casefold())


@lru_cache(maxsize=1024)
def field_of(name: str) -> tuple[str, int] | None:
    return _FIELDS.get(tidy(name).replace("_", ""))


def names_in(value: Mapping[str, Any]) -> dict[str, str]:
    """For each field that a record has, its own name for it."""
    found = sorted(((known, name) for name in value if (known := field_of(name))), reverse=True)
    return {field: name for (field, _), name in found}


def fingerprint(*parts: Any) -> str:
    """The same whether accents are composed or, as macOS may save them, apart."""
    text = orjson.dumps(parts, option=orjson.OPT_SORT_KEYS, default=Model.model_dump).decode()
    return sha256(unicodedata.normalize("NFC", text).encode()).hexdigest()


@contextmanager
def on_line(line: int) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"line {line}: {error}") from None
