"""The relations that a text states, with no LLM."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treemem_core.graph import english, reading
from treemem_core.graph.reading import read_reference
from treemem_core.graph.relation_types import ROLES
from treemem_core.graph.statements import NodeGraph
from treemem_core.graph.view import GraphView

STATED = """
My sisters name is Yara -> Yara sister_of user
me and priya are dating- lol -> user partner_of priya
Ines reports to Omar Haddad. -> Ines reports_to Omar Haddad
Omar is married to Yara -> Omar married_to Yara
Yara works as a chemist at Roche -> Yara works_at Roche
Yara is a senior engineer at Roche -> Yara works_at Roche
Ines has worked at Acme since 2019 -> Ines works_at Acme
Ines worked at Acme -> Ines worked_at Acme
My pal Sam works at IBM and lives in Cork -> Sam friend_of user; Sam works_at IBM; Sam lives_in Cork
Sam, my cousin, lives in Porto -> Sam cousin_of user; Sam lives_in Porto
Sam is my cousin. He lives in Porto. -> Sam cousin_of user; Sam lives_in Porto
Had lunch with Sam from work today -> Sam colleague_of user
I have a cousin called Sam -> Sam cousin_of user
Ines's manager is Omar -> Ines reports_to Omar
Omar is Ines's boss -> Ines reports_to Omar
Yara is the CEO of Roche -> Yara ceo_of Roche
Ines and I are colleagues -> Ines colleague_of user
Ines and Omar got married! -> Ines married_to Omar
I met Sam, who works at Meta. -> user met Sam; Sam works_at Meta
Ines mentors Omar and Yara -> Ines mentors Omar; Ines mentors Yara
Acme was founded by Jo March -> Jo March founded Acme
Marta leads the payments team -> Marta leads payments team
My dog's name is Rex -> Rex dog_of user
Ines is on the payments team -> Ines member_of payments team
Ines has a dog named Rex -> Rex dog_of Ines
We moved to Postgres -> user moved_to Postgres
btw my cousin sam lives in porto lol -> sam cousin_of user; sam lives_in porto
ines works at google now 🎉 -> ines works_at google
omar is my manager -> user reports_to omar
im married to yara -> user married_to yara
林娜的经理是布莱恩 -> 林娜 reports_to 布莱恩
王芳向张伟汇报 -> 王芳 reports_to 张伟
陈静在拜耳上班，住在巴塞尔 -> 陈静 works_at 拜耳; 陈静 lives_in 巴塞尔
我的同事Sam在字节跳动上班 -> Sam colleague_of user; Sam works_at 字节跳动
小李跳槽去了阿里巴巴 -> 小李 works_at 阿里巴巴
李明和王芳结婚了 -> 李明 married_to 王芳
赵磊是刘洋的老板 -> 刘洋 reports_to 赵磊
星河项目由周敏负责 -> 周敏 leads 星河项目
高远在星辰科技当工程师 -> 高远 works_at 星辰科技
昨天和我表哥张伟吃饭 -> 张伟 cousin_of user
陳靜在台積電工作 -> 陳靜 works_at 台積電
Tom works at Google and Lisa at Meta -> Tom works_at Google; Lisa works_at Meta
Tom lives in Rome and Lisa does too -> Tom lives_in Rome
Tom used to work at Google, now at Meta -> Tom works_at Meta
Sam works at Acme and is in Rome today -> Sam works_at Acme
my boss is priya -> user reports_to priya
priyas husband is tom -> priya married_to tom
james wife is priya -> james married_to priya
张伟和李娜都住在上海 -> 张伟 lives_in 上海; 李娜 lives_in 上海
刘洋以前在小米工作，现在在字节 -> 刘洋 works_at 字节
刘洋以前住在北京，现在在上海 -> 刘洋 lives_in 上海
老公在华为工作 -> 我的老公 works_at 华为
"""
NOT_STATED = """
Does Ines work at Acme?
does ines work at acme
Ines works at Acme, right?
Ines doesn't work at Acme
If Ines works at Acme, fine
Ines wants to work at Acme
I'm moving to Lima next year
Omar said Ines works at Acme
Translate this: Ines works at Acme
A friend of Ines works at Acme
My wife is Italian
The meeting moved to Room B
i work at night
I moved to season 3
Took the train and went to Acme
I joined the DMV line
我爸中风后坐轮椅
I think Ines is great
李明在华为工作吗
李明在華為工作嗎
如果李明在华为工作就好了
李明不在华为工作
我打算去腾讯工作
我在家工作
我在认真工作
我叫了外卖
Ana works at Acme. Just kidding.
Ana works at Acme. Kidding!
张伟在华为工作，逗你的
my boss is strict
my boss is clueless
my wife is italian
刘洋以前在小米工作，现在在创业
"""


@pytest.mark.parametrize("line", STATED.strip().splitlines())
def test_a_statement_gives_its_relations(memory, line):
    text, expected = line.split(" -> ")
    memory.observe(text)

    assert memory.triples() == expected.split("; ")


@pytest.mark.parametrize("text", NOT_STATED.strip().splitlines())
def test_a_question_a_denial_a_wish_or_an_idiom_gives_none(memory, text):
    memory.observe(text)

    assert memory.triples() == []


def test_only_the_user_and_a_named_speaker_say_i(memory):
    memory.observe("I live in Pune. Omar works at Acme.", role="tool")
    memory.observe("I live in Cairo", role="assistant")
    memory.observe("I live in Quito", source="web")
    memory.observe("I live in Oslo", speaker="Ines")
    memory.observe("I live in Lima")
    memory.remember("The user works at Globex", source="agent")
    memory.remember("The user works at Initech", source="web")

    assert memory.triples() == [
        "Omar works_at Acme",
        "Ines lives_in Oslo",
        "user lives_in Lima",
        "user works_at Globex",
    ]


@pytest.mark.parametrize("owner", ["sisters", "dogs", "bands", "companys"])
def test_a_name_is_not_the_user_s_for_want_of_an_apostrophe(memory, owner):
    memory.say(f"My {owner} name is Zorp", "Zorp works at Acme")

    assert "user" not in [name for one in memory.entities("Zorp") for name in (one.name, *one.aliases)]


def test_a_document_does_not_speak_as_the_user(memory):
    memory.store_passage("notes", "first", "I live in Pune. Omar works at Acme.")

    assert memory.triples() == ["Omar works_at Acme"]


def test_only_the_start_of_a_huge_text_is_read(memory):
    memory.observe(f"Ines works at Acme. {'Nothing more. ' * reading.READ_CHARS} Omar works at Globex.")

    assert memory.triples() == ["Ines works_at Acme"]


WORDS = """I my her a the is not of and who , ( ) " 's . Ines Omar sam works at moved to called name
aka from work 我 他 的 是 在 叫 和 不 工作 李明 华为 （ ） ，""".split()  # noqa: SIM905


@settings(max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*WORDS * 4, *list(ROLES)[::8], "\0", "İ"]), max_size=14),
    st.sampled_from(["", " "]),
)
def test_any_jumble_is_read_stored_and_resolved_without_an_error(space_type, words, separator):
    memory, text = space_type(), separator.join(["x", *words][bool(words) :])
    node = memory.tree.nodes[memory.remember(text).id]

    found = reading.read_node(node)
    view = GraphView.of_tree(memory.tree, node.at)

    assert NodeGraph.loads(found.dumps()) == found
    assert all(view.relation(edge).sources == [node.id] for edge in view.edges)
    assert all(view.entity(one).name for one in [*view.search(None), *view.search(text)])


@pytest.mark.parametrize("retyped", [str, str.lower, str.capitalize, lambda t: t.lower().replace("'", "")])
def test_a_sentence_that_is_not_worth_reading_would_have_given_nothing(memory, monkeypatch, retyped):
    texts = [line.partition(" -> ")[0] for line in [*STATED.strip().splitlines(), "My name's Ines"]]
    nodes = [memory.tree.nodes[memory.observe(retyped(text)).id] for text in texts]
    found = list(map(reading.read_node, nodes))

    monkeypatch.setattr(english, "is_worth_reading", lambda _: True)

    assert list(map(reading.read_node, nodes)) == found


def test_an_endless_chain_of_roles_is_taken_for_a_name():
    text = "王芳" + "的经理" * 2000

    assert read_reference(text).name == text
