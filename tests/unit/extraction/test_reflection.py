"""The experience that a finished task leaves."""

import pytest

from support.chats import step
from support.lessons import lessons_of, run

BOOKING = [step("search_flights"), step("pay_by_card", "Error: card service is down"), step("pay_by_voucher")]


@pytest.mark.parametrize("apart", [False, True])
def test_experience_that_recurs_is_merged_and_gains_weight(memory, apart):
    for number, city in enumerate(["Paris", "Rome", "Lima"]):
        run(memory, f"t{number}", f"Book a flight to {city}", *BOOKING)
        if apart:
            memory.extract()
    run(memory, "other", "Cancel the newsletter", step("unsubscribe"))

    memory.extract()

    merged, single = lessons_of(memory, "goal")
    assert merged.text.startswith("Worked for: Book a flight to {value1}\n")
    assert (merged.confirmations, single.confirmations) == (2, 0)
    assert merged.weight > single.weight


def test_a_task_of_stages_and_results_gives_experience_in_its_language(memory):
    for stage in ("需求确认", "供应商比价"):
        memory.stage("采购任务", stage)
    memory.remember("选了供应商B", "result", task="采购任务")
    memory.finish("采购任务")
    memory.finish("采购任务")

    memory.extract()

    (experience,) = memory.nodes(type="experience")
    assert experience.text == "成功经验，适用于：采购任务\n阶段：需求确认 → 供应商比价\n结果：选了供应商B"
    assert experience.confirmations == 0


def test_a_finished_task_s_scratch_state_fades_and_its_results_do_not(memory):
    memory.remember("On page 3", "task_state", task="t")
    memory.remember("Chose B", "result", task="t")
    scratch, outcome = (node.weight for node in memory.nodes())

    memory.finish("t")

    assert [node.weight for node in memory.nodes()] == pytest.approx(
        [(scratch - 0.4) / 2 + 0.2, outcome], abs=0.001
    )


def test_experience_goes_when_a_turn_that_it_quotes_is_forgotten(memory):
    run(memory, "t", "Refund order ZX91", step("refund"))
    memory.extract()

    memory.forget(memory.messages("t")[0].id)

    memory.extract()

    assert not any("ZX91" in node.text for node in memory.nodes())
