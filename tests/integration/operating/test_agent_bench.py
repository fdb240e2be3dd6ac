"""The closed loop of bench/agent.py, on one short game."""

from contextlib import closing

import pytest

pytestmark = pytest.mark.extras


def test_the_agent_learns_from_a_task_and_repeats_nothing_after_a_kill(memory):
    from closed_loop.games import Games
    from closed_loop.memories import Treemem
    from closed_loop.parser import parse
    from closed_loop.trials import Task, play

    kept, unseen = Treemem(memory, 1500), Task("peckingorder", "dev", 0)
    with closing(Games()) as games:
        won, moves = play(games, kept, Task("peckingorder", "train", 0))
        undisturbed = play(games, kept, unseen)
        killed = play(games, kept, unseen, kill_after=3)
        goal = games.start(unseen.game, unseen.fold, unseen.variation).goal

    known = parse(kept.read("dev-0-killed", goal))
    assert won
    assert known.scoring == [move.command for move in moves if move.gain > 0]
    assert known.moves == killed[1][:3]
    assert killed == undisturbed
