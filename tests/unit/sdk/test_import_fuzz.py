"""Any file gives items, or an `InvalidInput` that names the cause.

For a long run, give this file a number of cases: `python tests/unit/sdk/test_import_fuzz.py 100000`.
"""

import io
import json
import random
import re
import sys

from treemem import InvalidInput, Memory, Position

TIME = "2025-01-01T00:00:00Z"
EVENT = {"specversion": "1.0", "id": "a" * 24, "source": "treemem", "type": "treemem.remembered.v1"}
EVENT |= {"tenant": "default", "space": "a", "data": {"ttl": 5, "content": {"text": "Likes tea"}}}
CALL = {"id": "c", "function": {"name": "look", "arguments": "{}"}}
FACT = {"text": "Likes tea", "type": "fact", "tags": ["a"], "at": "5 March 2024 2:30 PM", "time": "10:30"}
FACT |= {"key": "k", "path": "a/b", "ttl": 60, "pinned": True, "source": "user", "metadata": {"n": 1.5}}
MEMORY = {"id": "1", "memory": "m", "user_id": "u", "categories": ["c"], "metadata": {}, "role": "user"}
MEMORY |= {"created_at": TIME, "expiration_date": "2030-01-01"}
MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": "你好"}], "at": TIME, "name": "Ana"},
    {"role": "assistant", "content": None, "tool_calls": [CALL], "session": "s"},
    {"role": "tool", "content": "ok", "tool_call_id": "c"},
]
HEADER = {"format": "treemem.history", "version": 1, "id": "h", "tenant": "t", "space": "a", "events": 1}
LINE = {"position": Position.of(1, 0, 1), "time": TIME, "outcome": "applied", "refers": {}, "event": EVENT}
# Each is the list of a file's top-level values.
JSON_FILES = [
    [FACT, FACT],
    [{"facts": [FACT, "a text"]}],
    [{"results": [MEMORY], "next": None}],
    [{"id": "c", "created_at": TIME, "messages": MESSAGES}],
    [MESSAGES],
    [HEADER | {"exported_at": TIME}, LINE],
]
TABLES = [
    'text,type,tags,importance,date,time,metadata\n"a, b",fact,"[\'x\']",80%,15/03/2024,10:30,"{""n"": 1}"\n',
    "Notes\n\n内容;日期;置顶\n喝茶;2024年3月5日 下午2点30分;是\n",
    "role\tcontent\tsession\tat\nuser\thi\ts\tTue Mar 05 2024 22:30:00 GMT+0800 (CST)\n",
    "| id | memory | hash | expiration_date |\n|---|---|---|---|\n| 1 | m | h | 1709649000000 |\n",
]
ODD_VALUES = [None, True, 0, -1, 1e308, 2**64, 10**400, "", " ", "\0", "\ud83d", "x" * 600, [], {}, [[]], [1]]
ODD_VALUES += [{"a": None}, "[[1],x]", "[1]", "nan", "0001-01-01T00:00+23:00", "9999-12-31T23:59-23:00", FACT]
ODD_VALUES += ["5 March 2024 1e999", "5 March 2024 10:00 +9999", "31/31/31", "5 May 2024 nan h", MESSAGES]
FRAGMENTS = [
    *"\"',;|\t\n\r\0\x1a\ufeff[]{}:\\/-+.%9 年é²",
    "\\ud83d",
    "NaN",
    "1e999",
    "text",
    "9" * 30,
    '"role"',
]
ENCODINGS = ["utf-8"] * 8 + ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gb18030", "cp1252"]
OPTIONS = [{}] * 12 + [{"format": name} for name in ("history", "chat", "mem0", "facts")]
OPTIONS += [{"date_order": "ymd"}, *({"encoding": name} for name in ("utf-16", "utf-7", "idna", "gbk"))]
NAMES_THE_CAUSE = re.compile(r"line \d+: \S|the file is \S|this is an export of a tree")


def with_odd_values(value, chance):
    """Returns a JSON value in which a few members are replaced or dropped."""
    if chance.random() < 0.04:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {name: with_odd_values(value[name], chance) for name in value if chance.random() > 0.02}
    return [with_odd_values(member, chance) for member in value] if isinstance(value, list) else value


def damaged(content, fragments, chance):
    """Returns text or bytes with a few spans replaced, by a fragment or by another span."""
    for _ in range(chance.randint(1, 3)):
        start, other = chance.randint(0, len(content)), chance.randint(0, len(content))
        insert = chance.choice([*chance.choices(fragments, k=3), content[other : other + 12], content[:0]])
        content = content[:start] + insert + content[start + chance.choice([0, 0, 1, 5, 10**6]) :]
    return content


def random_file(chance):
    if chance.random() < 0.6:
        values = [with_odd_values(value, chance) for value in chance.choice(JSON_FILES)]
        text = "\n".join(json.dumps(value, indent=chance.choice([None, 1])) for value in values)
        text = damaged(text, FRAGMENTS, chance) if chance.random() < 0.3 else text
    else:
        text = damaged(chance.choice(TABLES), FRAGMENTS, chance)
    content = text.encode(chance.choice(ENCODINGS), "replace")
    return damaged(content, [b"\xff", b"\0", b"\x81", b"\xd8"], chance) if chance.random() < 0.1 else content


def fuzz(seeds):
    """Returns how many files were read, and a line for each that was neither read nor properly refused."""
    memory = Memory("alice", "http://127.0.0.1:1", "", kafka="")  # A dry run makes no request.
    read, failures = 0, []
    for seed in seeds:
        chance = random.Random(seed)
        try:
            memory.import_file(io.BytesIO(random_file(chance)), dry_run=True, **chance.choice(OPTIONS))
            read += 1
        except Exception as error:
            if not (isinstance(error, InvalidInput) and NAMES_THE_CAUSE.match(str(error))):
                failures.append(f"seed {seed}: {error!r:.200}")
    return read, failures


def test_any_file_is_read_or_refused_with_its_cause():
    read, failures = fuzz(range(1500))

    assert failures == []
    assert 200 < read < 1300


if __name__ == "__main__":
    count, found = fuzz(range(int(sys.argv[1])))
    print(*found, f"{count} files were read, and {len(found)} failed", sep="\n")
