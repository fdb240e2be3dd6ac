"""What files are read as. None of this needs a server."""

import io
import json
from contextlib import ExitStack

import pytest

from treemem import InvalidInput
from treemem._files.plan import ImportPlan
from treemem._files.records import ImportOptions
from treemem_schemas.limits import Limits

CSV = (
    "text,type,tags,importance,pinned,date,room\n"
    '"Likes tea, not coffee",preference,food|drink,0.8,true,2024-03-15,12\n'
    "我下周去杭州出差,fact,,0.5,false,2024-01-02,\n"
)
CHAT = [
    {"role": "user", "content": "I live in Oslo"},
    {"role": "assistant", "content": "ok"},
    {"role": "user", "content": "好的"},
    {"role": "assistant", "content": "ok"},
]
# As mem0ai 2.2.1 gives them; the second has the hosted service's fields.
MEM0 = [
    {
        "id": "a1",
        "memory": "Likes tea",
        "hash": "5f0c",
        "metadata": {"from": "survey"},
        "created_at": "2024-07-20T01:23:45-07:00",
        "updated_at": None,
        "user_id": "alice",
        "role": "user",
    },
    {
        "id": "b2",
        "memory": "Has a cold",
        "user_id": "bob",
        "categories": ["health"],
        "expiration_date": "2020-01-01",
    },
]


def read(content, **options):
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    with ExitStack() as opened:
        plan = ImportPlan(opened, file, ImportOptions(**options), "default", {"space": "alice"}, Limits())
        return plan, [json.loads(plan.encode(item).value) for item in plan.items()]


def events(content, **options):
    return read(content, **options)[1]


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def test_columns_become_fields_and_the_others_metadata():
    assert events(CSV)[0]["data"] == {
        "type": "preference",
        "importance": 0.8,
        "pinned": True,
        "at": "2024-03-15T00:00:00+00:00",
        "content": {"text": "Likes tea, not coffee", "tags": ["food", "drink"], "metadata": {"room": "12"}},
    }


@pytest.mark.parametrize(
    "saved",
    [
        *(CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk")),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r").rstrip(),
        "sep=;\n" + CSV.replace(",", ";").replace("tea;", "tea,").replace("0.8", "0,8"),
        CSV.replace(",", "\t").replace("tea\t", "tea,").replace("0.8", "80%").replace("true", "YES"),
        "Notes\nExported 2024, by hand\n\n" + CSV.replace("\n", "\n,,,,,,\n\n"),
        CSV.replace("text,type,tags", " Text , TYPE,Tags").replace("fact,,", "Fact,N/A,"),
        CSV.replace("text,type,tags,importance,pinned,date", "内容,类型,标签,重要性,置顶,日期").replace(
            "preference", "偏好"
        ),
        CSV.replace("2024-03-15", "15/03/2024").replace("2024-01-02", "02/01/2024"),
        CSV.replace("2024-03-15", "3/15/2024").replace("2024-01-02", "1/2/2024"),
        f"```csv\n{CSV}```\n",
        lines(
            [
                {"Text": "Likes tea, not coffee", "type": "preference", "tags": ["food", "drink"]}
                | {"importance": 0.8, "pinned": True, "at": "2024-03-15", "metadata": {"room": "12"}},
                {
                    "fact": "我下周去杭州出差",
                    "type": "fact",
                    "importance": 0.5,
                    "pinned": False,
                    "at": 1704153600,
                },
            ]
        ).encode("gbk"),
    ],
    ids=range(17),
)
def test_the_same_rows_saved_another_way_give_the_same_events(saved):
    assert events(saved) == events(CSV)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            (text, "gbk")
            for text in (
                "我喜欢喝咖啡",
                "预算5000元以内",
                "住在上海",
                "喝茶",
                "Lives in 北京",
                "朱镕基住在北京",
            )
        ),
        *(
            (text, "cp1252")
            for text in ("Likes crème brûlée", "Lives in Zürich", "It’s “fine”", "Costs 5 €", "Größe 42")
        ),
        ("我喜歡喝咖啡，住在台北", "big5"),
    ],
)
@pytest.mark.parametrize("above", [0, 10])
def test_a_single_line_in_a_legacy_encoding_is_read(text, encoding, above):
    saved = ("text\n" + ("A line of plain ASCII text " * 300 + "\n") * above + text).encode(encoding)

    assert events(saved)[-1]["data"]["content"]["text"] == text


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024/3/5", "00:00"),
        ("2024.03.05 14:30", "14:30"),
        ("20240305", "00:00"),
        ("202403051030", "10:30"),
        ("2024030510", "10:00"),
        ("2024-03-05 10.30", "10:30"),
        ("2024年3月5日", "00:00"),
        ("2024年3月5日 星期二 下午2点30分", "14:30"),
        ("2024/3/5 下午2:30", "14:30"),
        ("5 March 2024", "00:00"),
        ("Mar 5th, 2024 2:30 PM", "14:30"),
        ("05-Mar-24", "00:00"),
        ("Tue, 05 Mar 2024 22:30:00 +0800", "14:30"),
        ("Tue Mar 05 2024 22:30:00 GMT+0800 (China Standard Time)", "14:30"),
        ("2024-03-05 22:30 UTC+8", "14:30"),
        ("2024-03-05 14:30:00 UTC", "14:30"),
        ("1709649000000", "14:30"),
    ],
)
def test_a_date_is_read_as_it_was_meant(written, meant):
    assert events(lines([{"text": "x", "at": written}]))[0]["data"]["at"] == f"2024-03-05T{meant}:00+00:00"


@pytest.mark.parametrize(
    ("saved", "texts"),
    [
        ("text\nLikes tea\nNote, no nuts\nHas a dog\n", ["Likes tea", "Note, no nuts", "Has a dog"]),
        ("内容\n喝茶\nContent, at last\n", ["喝茶", "Content, at last"]),
        ("Notes, March\n\ntext,type\nLikes tea,preference\n", ["Likes tea"]),
        ("Notes\n\ntext\na\nb\n", ["a", "b"]),
        ("Notes\nmemory,who\na,Ana\n", ["a"]),
        ("| text | who |\n|---|:---:|\n| a | Ana |\n", ["a"]),
    ],
)
def test_neither_a_title_nor_a_row_is_taken_for_the_header(saved, texts):
    assert [event["data"]["content"]["text"] for event in events(saved)] == texts


def test_an_order_of_dates_is_given_or_shown_and_never_guessed():
    doubtful = "text,date,time\na,01/02/2024,14:30\n"

    assert events(doubtful, date_order="dmy")[0]["data"]["at"] == "2024-02-01T14:30:00+00:00"
    assert events(doubtful, date_order="mdy")[0]["data"]["at"] == "2024-01-02T14:30:00+00:00"
    assert read(doubtful + "b,13/02/2024\n")[0].notices == [
        "dates were read with the day first, as on line 3"
    ]
    for rest in ("", "b,13/02/2024\nc,02/13/2024\n"):
        with pytest.raises(InvalidInput, match=r"line 2: '01/02/2024' could have .* --date-order"):
            read(doubtful + rest)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        (b"PK\x03\x04", "save it as CSV"),
        ("\nname,age\nAna,3\n", "line 2: expected JSON, or a header"),
        ("type,key\nfact,city\n", "line 1: expected JSON, or a header"),
        ("Lives in Oslo,fact\nLikes tea,preference\n", "line 1: expected JSON, or a header"),
        ("text,type\na,fact\n\nb,rumour\n", "line 4: type: Input should be"),
        ("text,type\nLikes tea, coffee,fact\n", "line 2: it has more cells"),
        ('text,type\na,fact\n"open,fact\nb,fact\n', "line 3: not valid CSV"),
        ("text,Text\na,b\n", "line 1: the column 'text' is there twice"),
        ("text,type\n,fact\n", "line 2: the text is empty"),
        ('text,ttl\na,"3,600"\n', "line 2: ttl: '3,600' is not a plain number"),
        ("text,at\na,March 2024\n", "line 2: 'March 2024' is not a whole date"),
        ("text,at\na,2024-02-30\n", "line 2: '2024-02-30' is not a whole date"),
        ("text,at\na,03/04/05\n", "line 2: .* which part is the year"),
        ("text,at\na,2024-03-05 10:00 CST\n", "line 2: the zone CST"),
        ("text,at\na,2024-03-05 10:00 (PST)\n", "line 2: the zone PST"),
        ("text\n我喜欢喝咖啡\n".encode() + b"a\xffb\n", "line 3: it is not valid utf-8"),
        ('{"text": "a"}\n{"text": "b"\n{"text": "c"}\n', "line 2: not valid JSON"),
        ('{"text": "a"}\n{"text": "b', "line 2: not valid JSON: unterminated string"),
        ('{"text": "a}\n{"text": "b"}\n', "line 1: not valid JSON: unterminated string"),
        ('[\n{"text": "a"},\n', "line 3: not valid JSON: the file ends"),
        ("{'results': []}", "line 1: not valid JSON: expecting a name in double quotes"),
        ('{"text": "a"}\n7\n', "line 2: expected an object"),
        ('{"text": "a"}\n{"title": "b"}\n', "line 2: it has no field named text"),
        ('{"items": ["a"], "text": "b"}', "line 1: it has both"),
        ('{"text": "\\ud83d"}', "line 1: text: holds a lone surrogate"),
        ('{"text": "a", "n": NaN}', "line 1: not valid JSON: it holds NaN"),
        ('{"text": "a", "n": 18446744073709551616}', "line 1: metadata: holds an integer beyond"),
        ("[" * 100_000, "line 1: .*nested too deep"),
        (f"text\na\n{'b' * 200_000}\n", "line 3: the size of the text"),
        (lines([CHAT[0], {"content": "b"}]), "line 2: it has no role"),
        (json.dumps({"messages": [CHAT[0], {"role": "cat", "content": "b"}]}, indent=1), "line 7: role"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content)


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps({"model": "m", "messages": CHAT}, indent=2),
        lines(CHAT).encode("utf-16"),
        lines([CHAT]),
        lines([{"messages": CHAT}]),
        "Role;Content\n" + "".join(f"{one['role'].title()};{one['content']}\n" for one in CHAT),
    ],
    ids=range(5),
)
def test_a_chat_in_any_shape_gives_the_same_events_and_keeps_a_repeated_message(saved):
    plan, found = read(saved)

    assert (plan.format, found) == ("chat", events(json.dumps(CHAT)))
    assert len({event["id"] for event in found}) == 4


@pytest.mark.parametrize(("cut", "options"), [(2, {}), (1, {"session": "s"})])
def test_a_chat_that_has_grown_keeps_the_ids_of_its_start(cut, options):
    assert events(lines(CHAT), **options)[:cut] == events(lines(CHAT[:cut]), **options)


def test_conversations_get_sessions_of_their_own():
    found = events(lines([CHAT, CHAT, {"messages": CHAT, "id": "c-7", "created_at": "2024-03-05"}]))

    assert len({event["id"] for event in found}) == 12
    assert len({event["data"]["session"] for event in found}) == 3
    assert (found[-1]["data"]["session"], found[-1]["data"]["at"]) == ("c-7", "2024-03-05T00:00:00+00:00")


def test_a_key_that_goes_back_to_an_earlier_value_is_written_again():
    assert len({event["id"] for event in events("key,text\ncity,Oslo\ncity,Lima\ncity,Oslo\n")}) == 3


def test_accents_give_the_same_id_composed_or_apart():
    assert events("text\ncaf\u00e9")[0]["id"] == events("text\ncafe\u0301")[0]["id"]


def test_a_column_of_roles_does_not_make_facts_a_chat():
    assert read("text,role\nAna leads the team,manager\n")[0].format == "facts"


def test_mem0s_memories_keep_their_ids_times_and_owners():
    plan, (tea, cold) = read(json.dumps({"count": 9, "next": "page-2", "results": MEM0}))

    assert plan.format == "mem0"
    assert (tea["data"]["key"], tea["data"]["at"]) == ("mem0:a1", "2024-07-20T08:23:45+00:00")
    assert tea["data"]["content"]["metadata"].items() >= {"from": "survey", "user_id": "alice"}.items()
    assert (cold["data"]["content"]["tags"], cold["data"]["ttl"]) == (["health"], 0.001)
    assert ["one page" in plan.notices[0], "2 users" in plan.notices[1]] == [True, True]
    assert events(json.dumps(MEM0)) == [tea, cold]


def test_a_value_that_straddles_two_reads_is_whole(monkeypatch):
    saved = json.dumps({"facts": [{"text": f"杭州 {n}" * n, "n": 10**n} for n in range(1, 18)]}).encode(
        "utf-16"
    )
    whole = events(saved)
    monkeypatch.setattr("treemem._files.decoding._CHUNK_BYTES", 3)

    assert (len(whole), events(saved)) == (17, whole)


@pytest.mark.parametrize(
    "saved",
    [
        '[{"text": "a,]",}, {"text": ",}\\",]"},]',
        '[\n  {"text": "a,]"},\n  {\n    "text": ",}\\",]",\n  },\n\n]\n',
        '{"text": "a,]"},\n{"text": ",}\\",]"},\n',
        '\ufeff{"text": "a,]"}\n\ufeff{"text": ",}\\",]"}\n\x1a',
    ],
    ids=range(4),
)
def test_json_that_was_edited_or_joined_is_read_and_its_strings_are_untouched(saved):
    assert [event["data"]["content"]["text"] for event in events(saved)] == ["a,]", ',}",]']


def test_messages_take_the_time_and_the_session_of_their_own_conversation():
    found = events(json.dumps([{"messages": CHAT[:2], "id": name, "at": "2024-03-05"} for name in "ab"]))

    assert [event["data"]["session"] for event in found] == ["a", "a", "b", "b"]
