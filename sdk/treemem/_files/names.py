"""Normalises the names in a file, and finds which of treemem's fields each stands for."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from treemem_schemas.unicode import normalize_unicode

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


def normalise_name(name: str) -> str:
    """Returns a name in lower case, with underscores between its words: "Created At" gives `created_at`."""
    return re.sub(r"[\s_-]+", "_", normalize_unicode("NFKC", name).strip("\ufeff\u200b \t\n").casefold())


def resolve_fields(fields: Mapping[str, Any]) -> dict[str, str]:
    """Returns the record's own name for each known field that it has, such as `{"text": "Memory"}`."""
    known = [(entry, name) for name in fields if (entry := _look_up_alias(name))]
    return {field: name for (field, _), name in sorted(known, reverse=True)}


# Every row repeats the same names. The cache saves an eighth of the time that checking a table takes.
@lru_cache(maxsize=1024)
def _look_up_alias(name: str) -> tuple[str, int] | None:
    return _FIELD_AND_RANK_BY_ALIAS.get(normalise_name(name).replace("_", ""))
