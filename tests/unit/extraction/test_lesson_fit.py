"""Which queries a goal's lesson fits."""

import pytest

from support.chats import step
from support.lessons import lessons_of, run
from treemem_core.extraction.lessons.fit import fit
from treemem_core.extraction.lessons.situation import Situation


def fits(memory, query, z_score=0.0):
    memory.extract()
    (lesson,) = lessons_of(memory, "goal")
    return fit(memory.tree.nodes[lesson.id], Situation(query=query), {query: z_score}) > 0


@pytest.mark.parametrize(
    ("query", "z_score", "expected"),
    [
        ("订一张后天深圳到武汉的高铁票", 0, True),
        ("麻烦帮我买周五去成都的高铁票", 0, True),
        ("帮我订明天的酒店", 2, False),
        ("帮我退一张明天从北京到上海的高铁票", 9, False),
        ("把明天的高铁票改签到后天", 9, False),
    ],
)
def test_the_verb_and_the_object_count_and_filler_dates_and_places_do_not(memory, query, z_score, expected):
    for start, end in [("北京", "上海"), ("杭州", "南京"), ("广州", "长沙")]:
        steps = [step("search_trains", start=start, end=end), step("book_ticket", train="G1")]
        run(memory, start, f"帮我订一张明天从{start}到{end}的高铁票", *steps)

    assert fits(memory, query, z_score) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [("Where is my order B-77?", False), ("Could you please refund order B-77 by Friday?", True)],
)
def test_a_question_about_a_thing_does_not_get_the_workflow_that_changes_it(memory, query, expected):
    run(memory, "t", "Refund order A-12", step("get_order", order="A-12"), step("issue_refund", order="A-12"))

    assert fits(memory, query, 4) == expected
