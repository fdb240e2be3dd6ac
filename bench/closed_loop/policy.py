"""Chooses the agent's next command. It knows no game, and treats every command and every word alike."""

import re
from functools import cache
from random import Random

from closed_loop.games import Scene
from closed_loop.parser import Knowledge, Move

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
_WORD = re.compile(r"\{\w+\}|\w+")


def place_of(scene: Scene) -> str:
    """Returns a short name for where the agent is: the last words of the view's first sentence."""
    return " ".join(_words(scene.view.partition(".")[0])[-2:])


def choose(scene: Scene, known: Knowledge, seed: str) -> str:
    """Returns the best command. The same scene, knowledge and seed always give the same one."""
    place, expected = place_of(scene), _next_in_workflow(known)

    def score(command: str) -> float:
        return (
            _from_the_scene(command, scene, known.moves)
            + _from_earlier_tries(command, place, known.moves)
            + _NEXT_IN_WORKFLOW * _match(command, expected)
            + _IN_WORKFLOW * _match(command, known.workflow + known.scoring)
            + _SCORED_BEFORE * _match(command, known.scoring)
            + _HARMFUL * _match(command, known.harmful)
            + Random(f"{seed} {place} {command}").random()
        )

    return max(scene.commands, key=score)


def _from_the_scene(command: str, scene: Scene, moves: list[Move]) -> float:
    """Favours a command whose words are in the goal or in the game's last reply."""
    words, goal, reply = _words(command), _words(scene.goal), _words(scene.reply)
    last_command = _words(moves[-1].command) if moves else []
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
    words = _words(command)
    total, is_worth_another_try, is_last_on_object = 0.0, False, len(words) > 1
    for move in reversed(moves):
        other = _words(move.command)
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
    verb, *rest = _words(command)
    best = 0.0
    for example_verb, *example_rest in filter(None, map(_words, examples)):
        if example_verb == verb:
            fixed = [word for word in example_rest if not word.startswith("{")]
            best = max(best, 0.5 + 0.5 * sum(word in rest for word in fixed) / len(fixed) if fixed else 1)
    return best


@cache
def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if word not in ("a", "an", "the")]
