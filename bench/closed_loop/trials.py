"""Runs the agent through one game's earlier tasks, and then through unseen ones, with and without a kill."""

from collections import Counter
from dataclasses import dataclass
from random import Random

from closed_loop.games import STEP_LIMIT, Games
from closed_loop.memories import NoMemory
from closed_loop.parser import Move, parse
from closed_loop.policy import choose
from closed_loop.review import review
from closed_loop.traits import move_of

EARLIER_TASKS = 10
_VARIATIONS = 10_000


@dataclass(frozen=True)
class Task:
    """One variation of a game."""

    game: str
    fold: str
    variation: int


@dataclass(frozen=True)
class Trial:
    """How the agent did on one unseen task. `repeated` is None if it ended too soon to be killed."""

    won: bool
    steps: int
    repeated: int | None


def run_trials(games: Games, memory: NoMemory, game: str, seed: int, fold: str, count: int) -> list[Trial]:
    """Plays the earlier tasks into an empty memory, and then `count` tasks of `fold`, which teach nothing."""
    random = Random(f"{game} {seed}")
    variations = random.sample(range(_VARIATIONS), EARLIER_TASKS + count)
    for variation in variations[:EARLIER_TASKS] if type(memory) is not NoMemory else ():
        play(games, memory, Task(game, "train", variation))
    trials = []
    for variation in variations[EARLIER_TASKS:]:
        task, share = Task(game, fold, variation), random.random()
        won, moves = play(games, memory, task)
        repeated = None
        if len(moves) > 1:
            kill_after = 1 + int(share * (len(moves) - 1))
            repeated = _repeated(moves, play(games, memory, task, kill_after)[1], kill_after)
        trials.append(Trial(won, len(moves) if won else STEP_LIMIT, repeated))
    return trials


def play(
    games: Games, memory: NoMemory, task: Task, kill_after: int | None = None
) -> tuple[bool, list[Move]]:
    """Returns whether the agent won a task, and its moves. A kill loses all that is not in `memory`."""
    seed = f"{task.fold}-{task.variation}"
    name, is_earlier = seed + ("-killed" if kill_after else ""), task.fold == "train"
    scene = games.start(task.game, task.fold, task.variation)
    memory.begin(name, scene)
    known = parse(memory.read(name, scene.goal))
    moves: list[Move] = []
    scenes = [scene]
    while not (scene.won or scene.lost) and len(moves) < STEP_LIMIT:
        if len(moves) == kill_after:
            known = parse(memory.read(name, scene.goal))
        command = choose(scene, known, seed)
        scenes.append(scene := games.act(command))
        moves.append(move_of(command, scenes[-2], scene, known.moves))
        known.moves.append(moves[-1])
        if len(moves) <= (kill_after or 0):  # nothing would read any other move again
            memory.note(name, moves, [scene])
    if is_earlier:  # it is never killed, so its moves are noted at once, which is faster
        memory.note(name, moves, scenes[1:])
        memory.finish(name, scene, review(scenes, moves))
    else:
        memory.abandon()
    return scene.won, moves


def _repeated(undisturbed: list[Move], killed: list[Move], kill_after: int) -> int:
    """Counts the finished steps that were done again after a kill, and would not have been without it."""
    finished = {move[:2] for move in killed[:kill_after]}
    without_kill, with_kill = (
        Counter(move[:2] for move in moves[kill_after:] if move[:2] in finished)
        for moves in (undisturbed, killed)
    )
    return (with_kill - without_kill).total()
