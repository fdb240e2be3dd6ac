"""Words that only seem to state or end a relation, and duplicates of a memory that no longer counts."""

import pytest

UNCHANGED = """
Ana works at Acme | Ana joined Bob for lunch
Ana works at Acme | Ana joined Bob on the call
Bob is my cousin | Ana works at Acme | Ana joined Bob
Ana works at Acme | Ana left Acme early today to see the dentist
Ana works at Acme | Ana left Acme at 5pm
Ana works at Acme | Ana is not working at Acme today
I work at Acme | I'm working at Starbucks today, the office is too loud
I live in Leeds | We moved to Friday
I live in Leeds | I moved to March
I live in Leeds | I moved to Notion for my notes
I use Notion | I live in Leeds | I moved to Notion
My boss is Omar | my boss is feral
我在华为工作 | 我今天在星巴克上班，办公室太吵
张伟在华为工作 | 张伟今天在星巴克工作
我在华为工作 | 我今天下午离开了华为，去看牙医
我住在上海 | 我这周住在希尔顿
我住在上海 | 我搬到了周五
我用Notion | 我住在上海 | 我搬到了Notion
"""
CHANGED = """
Ana works at Acme | Ana joined Globex -> Ana works_at Globex
Ana works at Acme | Ana left Acme early this year ->
Ana works at Acme | Ana left Acme to join Globex ->
I work at Acme | I started working at Globex today -> user works_at Globex
I live in Leeds | I moved to Berlin -> user lives_in Berlin
I live in Leeds | I moved to Porto for my job -> user lives_in Porto
My boss is Omar | priya works at acme | my boss is priya -> priya works_at acme; user reports_to priya
我住在上海 | 我今天搬到了北京 -> user lives_in 北京
我在华为工作 | 我今天入职了腾讯 -> user works_at 腾讯
"""


@pytest.fixture(params=["observe", "remember"])
def write(request, memory):
    def write(*texts):
        for text in texts:
            getattr(memory, request.param)(text)
        memory.extract()

    return write


@pytest.mark.parametrize("line", UNCHANGED.strip().splitlines())
def test_a_visit_an_errand_a_date_or_a_tool_changes_no_relation(memory, write, line):
    *earlier, last = line.split(" | ")
    write(*earlier)
    before = memory.triples()
    write(last)

    assert len(before) == len(earlier)
    assert sorted(memory.triples()) == sorted(before)


@pytest.mark.parametrize("line", CHANGED.strip().splitlines())
def test_a_real_change_in_the_same_words_counts(memory, write, line):
    texts, expected = line.split(" ->")
    write(*texts.split(" | "))

    assert "; ".join(sorted(memory.triples())) == expected.strip()


def test_a_group_that_moves_to_a_known_tool_keeps_its_home(memory, write):
    write("I use Notion", "I live in Leeds", "We moved to Notion")

    assert memory.triples("me", "lives_in") == ["user lives_in Leeds"]


@pytest.mark.parametrize("role", ["", "My neighbour "])
def test_titles_tell_people_of_one_surname_apart(memory, write, role):
    write(f"{role}Mr Smith works at Acme", f"{role}Mrs Smith works at Bayer")

    assert memory.triples("Mr. Smith", "works_at") == ["Mr Smith works_at Acme"]
    assert memory.triples("mrs smith", "works_at") == ["Mrs Smith works_at Bayer"]


def test_a_title_that_only_one_has_makes_no_second_person(memory):
    memory.say("Mr Smith works at Acme", "John Smith lives in Rome")

    assert memory.triples("Smith") == ["John Smith works_at Acme", "John Smith lives_in Rome"]


@pytest.mark.parametrize(
    "text",
    ["老公今天做饭了", "Pay is the same as before", "Salary is our main cost", "My Salary is 50k"],
)
def test_a_role_or_an_everyday_word_is_no_entity(memory, write, text):
    write(text)

    assert memory.entities() == []


def test_duplicates_count_only_while_the_memory_at_the_end_of_their_chain_does(memory):
    texts = ["Xavi Zorn is my manager", "My boss is Xavi Zorn", "I report to Xavi Zorn"]
    first, second, last = [memory.remember(text).id for text in texts]
    for duplicate, into in [(first, second), (second, last)]:
        node = memory.tree.nodes[duplicate]
        node.status, node.merged, node.superseded_by = "superseded", True, into

    memory.forget(last)
    assert (memory.related("me"), memory.entities()) == ([], [])
    memory.restore(last)
    assert [one.sources for one in memory.related("me")] == [[first, second, last]]
