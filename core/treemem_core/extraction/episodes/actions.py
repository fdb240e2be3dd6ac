"""Reads an action from a tool call or from a line of text: what kind it is, and what it works on."""

import re
from typing import Literal, NamedTuple

from treemem_core.extraction.calls import ToolCall
from treemem_core.extraction.episodes.quotes import shorten
from treemem_core.extraction.tool_output import only_reads
from treemem_core.extraction.values import json_values, parse_json, values_in
from treemem_schemas.prompt_injection import looks_like_injection

Kind = Literal["look", "navigate", "check", "change"]

_SAMPLE_CHARS = 1000
_MAX_DETAIL_TOKENS = 18
_MAX_VALUES = 6
_MAX_OBJECTS = 8
# An action's kind is that of the first of these verbs in its name. Any other action changes something.
_VERBS: dict[Kind, str] = {
    "look": "get read list ls cat view show search find grep glob look lookup query fetch inspect examine"
    " head tail pwd diff status log describe screenshot snapshot scroll hover wait think calculate count"
    " 查 看 读 搜 找 获取 列出 观察 滚动 截图 等待 思考 计算",
    "navigate": "go goto navigate visit browse cd walk travel teleport 前往 访问 进入 跳转 导航 返回 去 走",
    "check": "test tests pytest check verify validate lint build compile make 测试 检查 验证 编译 构建",
    "change": "add create update set edit write delete remove send put post commit install click type"
    " 添加 创建 修改 写 删除 发送 提交 安装 点击 输入",
}
_KIND_OF_VERB = {verb: kind for kind, verbs in _VERBS.items() for verb in verbs.split()}
_CHINESE_VERBS = "|".join(verb for verb in _KIND_OF_VERB if not verb.isascii())
_WORD = re.compile(rf"[A-Z]?[a-z]+|[A-Z]+|{_CHINESE_VERBS}")
_HEAD_WORDS = 3
_HEAD_CHARS = 40
_OPENS = re.compile(r"open|打开", re.IGNORECASE)
# Under these keys, a general tool such as a shell is told what to do.
_COMMAND_KEYS = ("command", "cmd", "action")
_NAMING_KEY = re.compile(r"(?:^|_)(?:id|name|path)$|[a-z](?:Id|Name|Path)$")
_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ ?(?:&&|;) ?")
_SITE = re.compile(r"https?://(?:[^\s/@]{1,200}@)?(?:www\.)?([A-Za-z0-9.-]{0,100}[A-Za-z0-9])")
_SCHEME = re.compile(r"https?://(?:www\.)?")
_FILE = re.compile(r"(?<![\w./@:-])[\w./-]{1,100}\.[A-Za-z]{1,5}(?![\w/@(-]|\.\w)", re.ASCII)
# Where on the screen an agent clicked, or how far it scrolled, tells a later reader nothing.
_SCREEN_POINT = re.compile(r"(?: at)? ?[(\[](?:\w+=)?-?[0-9]+, ?(?:\w+=)?-?[0-9]+[)\]]")
_SCREEN_KEY = re.compile(r"(?:\w+_)?[xy]|coordinates?", re.IGNORECASE)


class Action(NamedTuple):
    """One thing that an agent did. An action in plain text has no `tool`, and its `detail` is that text."""

    tool: str
    detail: str
    verb: str
    """The first words of its name or its command, by which a repetition is known."""
    kind: Kind
    objects: tuple[str, ...] = ()
    """The sites, files and identifiers that it names."""
    site: str | None = None
    call_id: str | None = None
    only_reads: bool = False


def action_of_call(call: ToolCall) -> Action:
    """Returns the action of a tool call. Arguments that read as an order are left out."""
    data = parse_json(call.arguments)
    fields = data if isinstance(data, dict) else {}
    command = next((fields[key] for key in _COMMAND_KEYS if isinstance(fields.get(key), str)), "")
    command = _CHANGE_OF_FOLDER.sub("", command[:_SAMPLE_CHARS])
    if data is None:
        parts = [call.arguments[:_SAMPLE_CHARS]]
    elif fields:
        shown = {key: value for key, value in fields.items() if not _SCREEN_KEY.fullmatch(key)}
        parts = [command, *(_argument(value) for key, value in shown.items() if key not in _COMMAND_KEYS)]
    else:
        parts = [_argument(data)]
    text = " ".join(part for part in parts if part)[:_SAMPLE_CHARS]
    name = "" if looks_like_injection(call.name) else call.name
    action = _action(name, command or name, text)
    named = [value for key, value in fields.items() if _NAMING_KEY.search(key) and isinstance(value, str)]
    objects = dict.fromkeys(
        [*action.objects, *(value for value in named if value and value in action.detail)]
    )
    reads = only_reads(call.name, call.arguments)
    return action._replace(call_id=call.id, objects=tuple(objects)[:_MAX_OBJECTS], only_reads=reads)


def action_of_text(text: str) -> Action:
    """Returns the action that a line such as "Click Sign in" tells of."""
    return _action("", text, text[:_SAMPLE_CHARS].strip().rstrip(".。"))


def objects_in(text: str) -> list[str]:
    """Returns the sites, files and identifiers that a text names. A word without a digit is none."""
    codes = [
        value.text
        for value in values_in(text)
        if value.is_identifier and not value.text.startswith("http") and re.search(r"[0-9/@]", value.text)
    ]
    files = [name for name in _FILE.findall(text) if len(name) > len("e.g")]
    codes = [code for code in codes if not any(code in name for name in files)]
    return list(dict.fromkeys([*_SITE.findall(text), *files, *codes]))[:_MAX_OBJECTS]


def _argument(value: object) -> str:
    """Returns a one-line text as it is, and otherwise the first exact values in an argument."""
    if isinstance(value, str):
        return "" if "\n" in value.strip() else value[:_SAMPLE_CHARS]
    return " ".join(one.text for one, _ in zip(json_values(value), range(_MAX_VALUES), strict=False))


def _action(tool: str, name: str, text: str) -> Action:
    text = "" if looks_like_injection(text) else _SCREEN_POINT.sub("", text)
    words = [word.lower() for word in _WORD.findall(name[:_HEAD_CHARS])][:_HEAD_WORDS]
    site = match[1].lower() if (match := _SITE.search(text)) else None
    kind: Kind = next((_KIND_OF_VERB[word] for word in words if word in _KIND_OF_VERB), "change")
    if site and _OPENS.search(name[:_HEAD_CHARS]):
        kind = "navigate"
    verb = name if name == tool else " ".join(words[:1]) or name[:2]
    detail = shorten(_SCHEME.sub("", text), _MAX_DETAIL_TOKENS)
    # A site that is only typed into a field is not where the agent works.
    return Action(tool, detail, verb, kind, tuple(objects_in(text)), site if kind != "change" else None)
