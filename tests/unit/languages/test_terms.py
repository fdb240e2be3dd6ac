import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.story import Story
from treemem_core.languages.passages import PASSAGE_BYTES, excerpt, passages
from treemem_core.languages.terms import query_terms, terms
from treemem_core.search.document import SearchDocument, build_document
from treemem_core.search.questions import split_questions


def matches(query, text):
    return {term for term, weight in query_terms(query).items() if weight >= 1} & set(terms(text))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("cafe", "Meet at the CAFÉ"),
        ("café", "cafe\u0301"),
        ("strasse", "Hauptstr. or Straße"),
        ("ＡＢＣ１２３", "abc123"),
        ("TimeoutError", "\x1b[31mFAILED\x1b[0m - \x1b[01;31m\x1b[KTimeoutError\x1b[m"),
        ("bought", "She is buying"),
        ("children", "my child"),
        ("hz20419", "订单HZ-20419已发货"),
        ("20419", "order HZ-20419"),
        ("5000", "at most 5,000"),
        ("hz20419", "HZ\u201120419"),
        ("user_id", "the user-id field"),
        ("postgresql", "我们用PostgreSQL存数据"),
        ("茶", "我喜欢喝绿茶"),
        ("王小明", "昨天见了王小明的同事"),
        ("서울", "서울에 갑니다"),
        ("москва", "Город МОСКВА"),
        ("the who", "The Who"),
    ],
)
def test_a_word_is_found_in_its_other_forms(query, text):
    assert matches(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("what is the price", "the cat is what it is"),
        ("上海", "海边的上午"),
        ("我的猫", "我的车"),
        ("C++", "plan C"),
    ],
)
def test_stop_words_and_stray_characters_are_no_match(query, text):
    assert not matches(query, text)


@pytest.mark.parametrize("identifier", ["HZ-20419", "ana@example.com", "v1.2.3", "src/app.py", "10:30"])
def test_an_identifier_matches_better_whole_than_by_its_parts(identifier):
    apart = " ".join("".join(c if c.isalnum() else " " for c in identifier).split()[::-1])

    assert matches(identifier, f"see {identifier}.") > matches(identifier, apart)


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("Where does Ana live and what does she drive?", 2),
        ("When is the launch? Who leads it? And what is the budget?", 3),
        ("what are my allergies and do I have a dog?", 2),
        ("What is my budget? Where do I live? Thanks!", 2),
        ("What's my budget, where do I live, and who is my doctor?", 3),
        ("我住在哪里，我的猫叫什么名字？", 2),
        ("预算是多少？另外谁负责采购？", 2),
        ("Which bed and breakfast did we book?", 1),
        ("Where did we go and why?", 1),
        ("如果下雨，我们去哪里？", 1),
        ("A: Where to?\nB: Lisbon.\nA: What for?", 1),
    ],
)
def test_a_query_is_split_only_if_it_is_several_questions(query, count):
    assert len(split_questions(query)) == count


PIECES = [
    "word ",
    "。",
    ". ",
    "\n\n",
    "字",
    "😀",
    "?",
    "x" * 400,
    "last week ",
    "去年三月",
    "2024-02-30 ",
    "\0",
]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1, max_size=60).map("".join))
def test_passages_cover_any_text_and_its_document_survives_the_store(text):
    spans = passages(text)
    story = Story()
    node_id = story.remember("any")
    document = build_document(story.tree.nodes[node_id], text)

    assert "".join(text[start:stop] for start, stop in spans) == text
    assert all(len(text[start:stop].encode()) <= PASSAGE_BYTES for start, stop in spans)
    assert SearchDocument.loads(document.dumps()).dumps() == document.dumps()


def test_an_excerpt_starts_at_the_sentence_that_matches():
    text = "Nothing here. " * 20 + "The gate code is 4711. " + "Nor here. " * 20

    assert excerpt(text, query_terms("gate code"), 15).startswith("…The gate code is 4711.")
