"""What a task's summary keeps of its turns, as `resume` shows it."""

import pytest

from support.chats import assistant, calls, result, step, user


@pytest.fixture
def resumed(memory):
    """Sends messages, each in an extraction of its own if `apart`, and returns the lines of `resume`."""

    def resumed(*messages, budget=1500, apart=False):
        for batch in [[message] for message in messages] if apart else [messages]:
            memory.observe_messages(batch, "chat", "trip")
            memory.extract()
        recovery = memory.resume("trip", budget)
        assert recovery.tokens <= budget
        assert all(recovery.checks.values())
        return [line.strip(" -") for line in recovery.text.splitlines()]

    return resumed


def starting(word, lines):
    return [line for line in lines if line.startswith(word)]


@pytest.mark.parametrize("apart", [False, True])
def test_a_call_that_fails_and_then_succeeds_is_shown_done_once(resumed, apart):
    tries = [*step("pay", "Error: E_GATEWAY", order="HZ-1"), *step("pay", "paid", order="HZ-1")]
    lines = resumed(user("Pay for my order"), *tries, apart=apart)

    assert starting(("Done", "Failed", "No result"), lines) == ["Done: pay(HZ-1) (try 2) → paid"]
    assert "Pay for my order" in lines
    assert "E_GATEWAY" in starting("Values", lines)[0]


@pytest.mark.parametrize("apart", [False, True])
def test_calls_that_share_an_id_each_get_their_own_result(resumed, apart):
    both = calls(("same", "book", {"seat": "12A"}), ("same", "pay", {"card": "visa"}), ("other", "mail", {}))
    lines = resumed(both, result("same", "booked"), result("same", {"error": "declined"}), apart=apart)

    assert starting("Done", lines) == ["Done: book(12A) → booked"]
    assert starting("Failed", lines) == ['Failed: pay(visa) → {"error": "declined"}']
    assert starting("No result yet", lines) == ["No result yet: mail()"]


def test_a_result_goes_to_the_latest_call_with_its_id_and_not_to_one_that_was_given_up(resumed):
    lines = resumed(calls(("c", "book", {})), *step("pay", "paid"))

    assert (starting("Done", lines), starting("No result", lines)) == (
        ["Done: pay() → paid"],
        ["No result yet: book()"],
    )


def test_early_values_outlast_a_long_run_within_a_small_budget(resumed):
    search = [
        message
        for page in range(30)
        for message in step("search", [{"sku": f"S{page}X{n}", "price": n} for n in range(40)], page=page)
    ]
    resumed(
        user("Refund order HZ-20419 to ana@example.com, $1,250.50 in all"),
        user("See https://shop.example/o?id=7"),
    )
    resumed(*step("lookup", {"account": "acct_7781"}), *search[:40])
    lines = resumed(*search[40:], assistant("S3X7 or S28X5 would do."), budget=300)

    for value in (
        "HZ-20419",
        "ana@example.com",
        "$1,250.50",
        "https://shop.example/o?id=7",
        "S28X5",
        "lookup",
    ):
        assert value in "\n".join(lines)


def test_turns_that_the_summary_lacks_are_shown_beside_it(memory, resumed):
    resumed(user("Pay for my order"), *step("lookup", order="HZ-1"))
    memory.observe_messages(step("pay", "receipt R-77"), "chat", "trip")

    text = memory.resume("trip").text
    assert "Done: lookup(HZ-1)" in text
    assert "assistant: pay({})\n- tool: receipt R-77" in text


def test_a_summary_cites_its_turns_and_drops_what_is_forgotten(memory, resumed):
    secret, *others = memory.observe_messages([user("My code: ZX91"), *step("pay")], "chat", "trip")
    resumed()
    (summary,) = memory.nodes(type="summary")
    assert (summary.layer, set(summary.sources)) == ("plan", {secret.id, *(turn.id for turn in others)})
    assert summary.id in memory.get(secret.id).derived

    memory.forget(secret.id)
    assert "ZX91" not in "".join(resumed())
    for turn in others:
        memory.forget(turn.id)
    assert resumed() == ["# Task: trip"]


def test_a_chinese_task_s_summary_is_chinese(resumed):
    lines = resumed(user("帮我查一下订单HZ-20419的物流"), *step("track", "错误：系统繁忙", order="HZ-20419"))

    assert starting("失败", lines) == ["失败：track(HZ-20419) → 错误：系统繁忙"]


def test_extracting_one_constraint_leaves_the_turn_s_other_conditions_in_resume(memory):
    memory.observe(
        "Clean up. The budget is at most 500 dollars. Don't delete anything under /legal.", task="t"
    )
    memory.extract()

    constraints = memory.resume("t").text.partition("## Constraints\n")[2].partition("\n\n")[0]
    assert (constraints.count("500"), constraints.count("/legal")) == (1, 1)


def test_a_summary_that_is_behind_does_not_say_that_an_answered_call_is_open(memory):
    call, answer = step("edit", "saved", path="a.py")
    memory.observe_messages([call], task="t")
    memory.extract()
    assert "No result yet" in memory.resume("t").text

    memory.observe_messages([answer], task="t")
    assert "No result yet" not in memory.resume("t").text
