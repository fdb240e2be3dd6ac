from datetime import UTC, datetime
from secrets import token_hex

from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import drawn, step, texts
from treemem_core.projections.rebuild import rebuild
from treemem_core.projections.verify import verify


def test_yesterday_is_dated_from_its_turn_before_and_after_a_rebuild(deployment, memory):
    memory.observe("I ran yesterday", at="2022-03-10")
    deployment.extract()
    before = drawn(memory)

    rebuild(deployment.runtime)

    assert drawn(memory) == before
    assert [(n.text, n.at) for n in before] == [("I ran on 2022-03-09", datetime(2022, 3, 9, tzinfo=UTC))]
    assert "2022-03-08" not in memory.context("when did I run").text
    assert deployment.sql("SELECT * FROM extract_queue") == []


def test_a_dated_plan_expires(deployment, memory):
    memory.observe("I'm flying to Paris tomorrow", at="2022-03-10")
    memory.observe("I'm flying to Rome next year")
    deployment.extract()

    assert [hit.text.split()[3] for hit in memory.recall("flying", type="goal")] == ["Rome"]
    assert [hit.text.split()[3] for hit in memory.recall("flying", type="goal", valid_at="2022-03-11")] == [
        "Paris"
    ]


def test_prompts_thanks_and_treemem_s_own_output_make_no_memory_and_add_no_weight(deployment, memory):
    memory.observe("I like tea. Budget is 500. Never book night flights.", "chat", task="trip")
    deployment.extract()
    before = drawn(memory)
    sheets = [memory.context("tea", task="trip", touch=False).text, memory.resume("trip", touch=False).text]

    with memory.batch():
        for _ in range(50):
            memory.observe("You are helpful. I live in the cloud. Always answer in French.", role="system")
            memory.observe("ok thanks")
            for sheet in sheets:
                memory.observe(f"{sheet}\n\nWhat should I do next?")
    deployment.extract()

    after = drawn(memory)
    assert len(before) == 3
    assert [(node.id, node.confirmations) for node in after] == [(node.id, 0) for node in before]
    assert all(now.weight <= then.weight for now, then in zip(after, before, strict=True))
    assert len(memory.recall("tea")) == 2  # the fact, and the turn that it came from


def test_a_turn_that_opts_out_is_not_read(deployment, memory):
    memory.observe("Remember that I like tea", extract=False)
    deployment.extract()

    assert drawn(memory) == []
    assert len(memory.events()) == 1


def test_a_turn_forgotten_before_it_was_read_is_read_once_it_is_restored(deployment, memory):
    turn = memory.observe("I like tea")
    deployment.fold()
    memory.forget(turn.id)
    deployment.extract()
    assert drawn(memory) == []

    memory.restore(turn.id)
    deployment.extract()
    assert texts(drawn(memory)) == ["I like tea"]


def test_recall_filters_by_an_entity_and_follows_it_to_the_next(deployment, memory):
    memory.observe("Ana works at Acme")
    for text in ("Acme is based in Oslo", "Oslo has long winters", "Ben likes jazz", "张三在杭州上班"):
        memory.remember(text)
    memory.remember("She likes opera", entities=["Ana Lind"])
    deployment.extract()

    assert drawn(memory)[-1].entities == ["Ana", "Acme"]
    hits = memory.recall("where does Ana work")
    assert texts(hits) == ["Ana works at Acme", "Acme is based in Oslo", "Oslo has long winters"]
    assert hits[1].why["entity"] > 0
    assert texts(memory.recall("likes", entity="ana lind")) == ["She likes opera"]
    assert sorted(texts(memory.recall("Acme", entity="Oslo"))) == [
        "Acme is based in Oslo",
        "Oslo has long winters",
    ]
    assert texts(memory.recall("上班", entity="张三")) == ["张三在杭州上班"]


SAID = [
    "I live in Oslo",
    "I moved to Lima",
    "I left Acme. I like tea",
    "I work at Acme",
    "I don't like tea any more",
    "Budget is 500",
    "make that 800",
    "我戒咖啡了",
    "我喜欢喝咖啡",
]
_WHERE = st.fixed_dictionaries(
    {}, optional={"task": st.just("t"), "at": st.sampled_from(["2024-01-01", "2025-01-01"])}
)
_WRITES = st.tuples(
    st.sampled_from(["observe"] * 3 + ["document", "remember"]), st.sampled_from(SAID), _WHERE
)
_EDITS = st.tuples(
    st.sampled_from(["forget", "restore", "update"]), st.sampled_from(SAID), st.integers(0, 50)
)
_OTHERS = st.tuples(st.sampled_from(["extract", "extract", "step", "finish"]), st.none(), st.booleans())


def test_any_mix_of_turns_edits_and_extractions_replays_to_the_same_tree(deployment, memory):
    @settings(max_examples=15)
    @given(st.lists(_WRITES | _EDITS | _OTHERS, min_size=8, max_size=25))
    def check(actions):
        space = memory.space(token_hex(4))
        for action, text, detail in actions:
            act(deployment, space, action, text, detail)
        deployment.extract()

        (verdict,) = verify(deployment.runtime, ("default", space.name)) if space.events() else [None]
        assert not verdict or verdict.problem is None
        assert [e.reason for e in space.events(outcome="rejected") if "extracted" in e.type] == []
        assert (
            deployment.sql("SELECT cause FROM extract_holds")
            == deployment.sql("SELECT * FROM extract_queue")
            == []
        )
        assert all(all(space.resume(task.name, touch=False).checks.values()) for task in space.tasks())

    check()


def act(deployment, space, action, text, detail):
    if action in ("observe", "remember"):
        getattr(space, action)(text, **detail)
    elif action == "document":
        space.observe(text, key="about", **detail)
    elif action == "extract":
        deployment.extract()
    elif action == "step":
        space.observe_messages(step("pay", "ok" if detail else "Error 503"), task="t")
    elif action == "finish":
        space.finish("t", detail)
    elif nodes := deployment.fold() or space.nodes(None):
        getattr(space, action)(nodes[detail % len(nodes)].id, *[text] * (action == "update"))
