"""Looks back over a task, and counts which kinds of move led to a rise of the score. It knows no game."""

from collections import Counter

from closed_loop.games import Scene
from closed_loop.parser import Move, Tally, words_of
from closed_loop.traits import Traits, place_of


def review(scenes: list[Scene], moves: list[Move]) -> Tally:
    """Returns how often moves with each trait were made, and helped. Each scene comes before its move."""
    helpful, tally = helpful_moves(scenes, moves), Tally(Counter(), Counter())
    for number, move in enumerate(moves):
        traits = Traits(scenes[number], moves[:number]).of(move.command)
        tally.tried.update(traits)
        tally.helped.update(traits if number in helpful else ())
    return tally


def helpful_moves(scenes: list[Scene], moves: list[Move]) -> set[int]:
    """Returns the numbers of the moves that scored or found a new place, and of those that they needed."""
    places = [place_of(scene) for scene in scenes]
    helpful: set[int] = set()
    for number in reversed(range(len(moves))):
        if moves[number].gain > 0 or places[number + 1] not in places[: number + 1] or number in helpful:
            helpful |= {number, *_needed_by(number, scenes, moves)}
    return helpful


def _needed_by(number: int, scenes: list[Scene], moves: list[Move]) -> list[int]:
    """Returns the earlier moves that made a move possible, that prepared its object, and that named it."""
    move, earlier = moves[number], range(number)
    verb, last_word = words_of(move.command)[0], words_of(move.command)[-1]
    last_score = max((n for n in earlier if moves[n].gain > 0), default=0)

    def is_possible(scene: Scene) -> bool:
        return move.command in scene.commands and place_of(scene) == move.place

    enabling = [n for n in earlier if is_possible(scenes[n + 1]) and not is_possible(scenes[n])]
    preparing = [
        n
        for n in earlier
        if moves[n].place == move.place == place_of(scenes[n + 1])
        and not moves[n].is_idle
        and words_of(moves[n].command)[-1] == last_word
        and words_of(moves[n].command)[0] != verb
    ]
    naming = [
        n
        for n in earlier
        if move.gain > 0
        and moves[n].is_idle
        and scenes[n + 1].reply != scenes[n + 1].view
        and last_word in {*words_of(scenes[n + 1].reply)} - {*words_of(moves[n].command)}
    ]
    first_enabling = [n for n in enabling if n >= last_score][:1] or enabling[-1:]
    return [n for n in first_enabling + preparing[-1:] + naming[:1] if moves[n].gain >= 0]
