import pytest

from support.chats import step
from support.lessons import lessons_of, run
from support.waiting import until

BOOKING = [step("search_flights"), step("pay_by_card", "Error: card service is down"), step("pay_by_voucher")]


def test_a_finished_task_becomes_experience_that_a_similar_task_is_offered(deployment, memory):
    run(memory, "t1", "Book a flight to Paris", *BOOKING)
    run(memory, "t2", "Water the plants", step("open_valve", "Error: stuck"), success=False)
    deployment.extract()

    worked, failed = lessons_of(memory, "goal")
    assert worked.text.splitlines() == [
        "Worked for: Book a flight to Paris",
        "Steps that worked: search_flights → pay_by_voucher",
        'Tools that failed: pay_by_card ("Error: card service is down"), mended by pay_by_voucher',
    ]
    assert failed.text == 'Did not work for: Water the plants\nTools that failed: open_valve ("Error: stuck")'
    assert (worked.layer, worked.task) == ("plan", None)
    assert worked.id in memory.messages("t1")[0].derived

    memory.observe("I need a flight to Rome", task="t3")
    deployment.fold()
    offered = [node.id for node in memory.context("", task="t3").nodes]
    assert worked.id in offered
    assert failed.id not in offered


@pytest.mark.parametrize("apart", [False, True])
def test_experience_that_recurs_is_merged_and_gains_weight(deployment, memory, apart):
    for number, city in enumerate(["Paris", "Rome", "Lima"]):
        run(memory, f"t{number}", f"Book a flight to {city}", *BOOKING)
        if apart:
            deployment.extract()
    run(memory, "other", "Cancel the newsletter", step("unsubscribe"))
    deployment.extract()

    merged, single = lessons_of(memory, "goal")
    assert merged.text.startswith("Worked for: Book a flight to {value1}\n")
    assert (merged.confirmations, single.confirmations) == (2, 0)
    assert merged.weight > single.weight


@pytest.mark.parametrize(("success", "sign"), [(True, 1), (False, -1)])
def test_the_outcome_moves_the_weight_of_what_the_task_used(connect, success, sign):
    memory = connect()
    used, unused = memory.remember("Vouchers cover ferries"), memory.remember("Zebras have stripes")
    rule = memory.remember("No ferries at night", "constraint")
    memory.stage("trip", "pay")
    memory.context("vouchers for ferries", task="trip")
    before = {node.id: node.weight for node in memory.nodes()}

    memory.finish("trip", success)

    until(lambda: memory.nodes(type="experience", after="latest"))
    moved = {node.id: round(node.weight - before.get(node.id, 0), 2) for node in memory.nodes()}
    assert moved[used.id] * sign > 0
    assert moved[unused.id] == 0
    assert moved[rule.id] >= 0
