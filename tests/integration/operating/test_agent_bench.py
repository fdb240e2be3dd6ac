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


def test_a_move_that_made_a_score_possible_is_preferred_next_time_to_one_that_did_nothing():
    from closed_loop.games import Scene
    from closed_loop.parser import Move, parse
    from closed_loop.policy import choose
    from closed_loop.review import review

    def scene(*more, gain=0):
        return Scene("Win", "ok", "A hall.", ["kick wall", "pull lever", *more], gain, won=False, lost=False)

    scenes = [scene(), scene(), scene("ring bell"), scene(gain=1)]
    moves = [
        Move("kick wall", "hall", 0, True, ("hollow", "sound")),
        Move("pull lever", "hall", 0, False),
        Move("ring bell", "hall", 1, False),
    ]
    tally = review(scenes, moves)
    known = parse(tally.line())

    assert known.tally == tally
    assert parse("\n".join(move.line() for move in moves)).moves == moves
    assert [tally.helped[move.command] for move in moves] == [0, 1, 1]
    assert {choose(scene(), known, str(seed)) for seed in range(20)} == {"pull lever"}
