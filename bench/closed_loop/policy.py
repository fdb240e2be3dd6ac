"""Chooses the agent's next command. It knows no game, and treats every command and every word alike."""

from math import log
from random import Random

from closed_loop.games import Scene
from closed_loop.parser import Knowledge, Move, Tally, words_of
from closed_loop.traits import Traits, place_of

# What each consideration adds to a command's score. Chance adds up to 1.
_MENTIONED = 2.0
_WHOLLY_IN_THE_GOAL = 5.0
_SPELLED_OUT = 12.0
_TRIED = -1.5
_TRIED_IN_VAIN = -5.0
_MAY_UNDO_A_SCORE = -8.0
_MAY_UNDO = -2.0
_TRIED_LONG_AGO = -0.5
_LOWERED_THE_SCORE = -10.0
_NEXT_IN_WORKFLOW = 0.5
_IN_WORKFLOW = 3.0
_SCORED_BEFORE = 1.0
_HARMFUL = -1.0
_HELPED_BEFORE = 2.0
# The share of moves that are assumed to help, and how many tries that assumption is worth.
_PRIOR_SHARE, _PRIOR_TRIES = 0.25, 2.0


def choose(scene: Scene, known: Knowledge, seed: str) -> str:
    """Returns the best command. The same scene, knowledge and seed always give the same one."""
    place, expected, traits = place_of(scene), _next_in_workflow(known), Traits(scene, known.moves)

    def score(command: str) -> float:
        return (
            _from_the_scene(command, scene, known.moves)
            + _from_earlier_tries(command, place, known.moves)
            + _NEXT_IN_WORKFLOW * _match(command, expected)
            + _IN_WORKFLOW * _match(command, known.workflow + known.scoring)
            + _SCORED_BEFORE * _match(command, known.scoring)
            + _HARMFUL * _match(command, known.harmful)
            + _HELPED_BEFORE * _evidence(traits.of(command), known.tally)
            + Random(f"{seed} {place} {command}").random()
        )

    return max(scene.commands, key=score)


def _evidence(traits: list[str], tally: Tally) -> float:
    """Returns more than 0 if moves with these traits helped more often than is assumed, and else less."""
    shares = [
        (tally.helped[trait] + _PRIOR_SHARE * _PRIOR_TRIES) / (tally.tried[trait] + _PRIOR_TRIES)
        for trait in traits
    ]
    return sum(log(share / _PRIOR_SHARE) for share in shares)


def _from_the_scene(command: str, scene: Scene, moves: list[Move]) -> float:
    """Favours a command whose words are in the goal or in the game's last reply."""
    words, goal, reply = words_of(command), words_of(scene.goal), words_of(scene.reply)
    last_command = words_of(moves[-1].command) if moves else []
    is_spelled_out = f" {' '.join(words)} " in f" {' '.join(reply)} " and words != last_command
    # A view of the place mentions everything in it, and words that repeat the command are no news.
    news = set() if scene.reply == scene.view else {*reply} - {*last_command}
    return (
        _MENTIONED * sum(word in goal or word in news for word in words) / len(words)
        + _WHOLLY_IN_THE_GOAL * (len(words) > 1 and all(word in goal for word in words))
        + _SPELLED_OUT * (len(words) > 1 and is_spelled_out)
    )


def _from_earlier_tries(command: str, place: str, moves: list[Move]) -> float:
    """Penalises a command that has been given in this place, or that may undo the last one on its object."""
    words = words_of(command)
    total, is_worth_another_try, is_last_on_object = 0.0, False, len(words) > 1
    for move in reversed(moves):
        other = words_of(move.command)
        if move.place == place and other == words:
            if move.gain < 0:
                total += _LOWERED_THE_SCORE
            elif move.is_idle:
                total += _TRIED_LONG_AGO if is_worth_another_try else _TRIED_IN_VAIN
            elif not move.gain:
                total += _TRIED
            is_last_on_object = False
        elif move.place == place and len(words) > 1 and {*words[1:]} <= {*other[1:]}:
            if is_last_on_object and not move.is_idle:
                total += _MAY_UNDO_A_SCORE if move.gain > 0 else _MAY_UNDO * (other[1:] == words[1:])
            is_worth_another_try, is_last_on_object = True, is_last_on_object and move.is_idle
        is_worth_another_try |= move.gain > 0
    return total


def _next_in_workflow(known: Knowledge) -> list[str]:
    """Returns the workflow's step that the moves have led up to. After the last comes the first."""
    done = 0
    for move in known.moves if known.workflow else ():
        if _match(move.command, [known.workflow[done]]):
            done = (done + 1) % len(known.workflow)
    return known.workflow[done : done + 1]


def _match(command: str, examples: list[str]) -> float:
    """Returns 1 if a command fits an example, at least 0.5 if it has an example's verb, and otherwise 0."""
    verb, *rest = words_of(command)
    best = 0.0
    for example_verb, *example_rest in filter(None, map(words_of, examples)):
        if example_verb == verb:
            fixed = [word for word in example_rest if not word.startswith("{")]
            best = max(best, 0.5 + 0.5 * sum(word in rest for word in fixed) / len(fixed) if fixed else 1)
    return best
