import signal
import subprocess
import sys

import pytest

from support.waiting import until
from treemem import Conflict, Unavailable

CLAIMANT = """
import os, signal, sys
from treemem import Memory
if Memory(sys.argv[1], agent=sys.argv[2]).claim("buy", "order-7", lease=0.5):
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_of_three_claimants_one_wins_and_its_death_leaves_the_claim_in_doubt(stack, connect, space):
    claimants = {
        agent: subprocess.Popen([sys.executable, "-c", CLAIMANT, space, agent], env=stack.env)
        for agent in ("ana", "ben", "cho")
    }
    endings = {agent: claimant.wait() for agent, claimant in claimants.items()}
    assert sorted(endings.values()) == [-signal.SIGKILL, 0, 0]
    winner = min(endings, key=endings.get)

    memory = connect(agent=winner)
    until(lambda: memory.resume("buy").claims[0].state == "in_doubt")
    again = memory.claim("buy", "order-7")

    assert f"- order-7 ({winner}): in doubt" in memory.resume("buy").text
    assert (bool(again), again.won, again.state, again.owner) == (False, False, "in_doubt", winner)
    again.complete("the shop has the order")
    assert memory.resume("buy").claims[0].result == "the shop has the order"


def test_a_loser_learns_the_winner_s_result_and_cannot_end_the_claim(connect, route):
    winner = connect(agent="ana", **route).claim("buy", "order")
    loser = connect(agent="ben", **route).claim("buy", "order")
    with pytest.raises(Conflict, match="only its winner"):
        loser.fail("impatient")

    winner.complete({"order": 7})
    loser.refresh()

    assert (winner.won, loser.won, loser.effect_key) == (True, False, winner.effect_key)
    assert (loser.state, loser.owner, loser.result) == ("completed", "ana", {"order": 7})


def test_a_claim_that_failed_can_be_won_again(memory):
    first = memory.claim("buy", "order")
    first.fail("card declined")

    assert not first
    assert memory.claim("buy", "order")


@pytest.mark.parametrize("key", [None, "once"])
def test_a_winner_that_never_got_its_answer_wins_when_it_asks_again_and_only_once(deployment, key):
    memory = deployment.memory(timeout=2)
    with pytest.raises(Unavailable, match="waiting for the fold"):
        memory.claim("buy", "order", idempotency_key=key)
    deployment.keep_folding()

    assert [memory.claim("buy", "order", idempotency_key=key).won for _ in range(2)] == [True, False]


def test_repeating_an_idempotency_key_does_not_win_a_claim_twice(memory):
    won = [memory.claim("buy", "order", idempotency_key="once").won for _ in range(2)]

    assert won == [True, False]
