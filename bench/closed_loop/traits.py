"""Describes a command in terms that carry over from one task to the next. It treats every word alike."""

from itertools import groupby

from closed_loop.games import Scene
from closed_loop.parser import Move, words_of

_MIN_NEWS_WORDS, _MAX_NEWS_WORDS = 4, 12
_PREPOSITIONS = frozenset({"in", "on", "to", "with"})


def place_of(scene: Scene) -> str:
    """Returns a short name for where the agent is: the last words of the view's first sentence."""
    return " ".join(words_of(scene.view.partition(".")[0])[-2:])


def move_of(command: str, before: Scene, after: Scene, earlier: list[Move]) -> Move:
    """Returns what the agent notes of a command that led from one scene to the next."""
    is_idle = not after.gain and (after.view, after.commands) == (before.view, before.commands)
    own = {*words_of(command), *_PREPOSITIONS}
    reply = [word for word in dict.fromkeys(words_of(after.reply)) if word not in own]
    seen = {*words_of(after.view), *words_of(after.goal), *(word for move in earlier for word in move.news)}
    is_news = is_idle and sum(word not in seen for word in reply) >= _MIN_NEWS_WORDS
    news = tuple(reply[-_MAX_NEWS_WORDS:]) if is_news else ()
    return Move(command, place_of(before), after.gain, is_idle, news)


class Traits:
    """Gives the traits of each command that is possible in a scene, after some moves."""

    def __init__(self, scene: Scene, moves: list[Move]) -> None:
        place = place_of(scene)
        self._goal = {*words_of(scene.goal)}
        self._tried = {move.command for move in moves if move.place == place}
        # A word stands for where it was heard: in the goal, or in the reply to a verb.
        self._origins = dict.fromkeys(self._goal, "GOAL") | {
            word: words_of(move.command)[0].upper()
            for move in sorted(moves, key=lambda move: len(move.news))
            for word in move.news
        }
        self._last = words_of(moves[-1].command) if moves and moves[-1].place == place else []
        self._way_in = next((move.command for move in reversed(moves) if move.place != place), "")

    def of(self, command: str) -> list[str]:
        """Returns a command's shape, such as `take GOAL again`, and any traits that tell more."""
        verb, *rest = words = [word for word in words_of(command) if word not in _PREPOSITIONS]
        origins = [origin for origin, _ in groupby(self._origins.get(word, "x") for word in rest)]
        again = ["again"] if command in self._tried else []
        traits = [[verb if verb in self._goal else self._origins.get(verb, verb), *origins, *again]]
        if len(rest) == 1 or (rest and self._goal.issuperset(rest)):
            traits.append([*words, *again])
        elif len(words) < len(words_of(command)) and origins[:1] != ["GOAL"] and not again:
            traits.append([verb, "…", rest[-1]])
        if rest and self._last[-1:] == rest[-1:]:
            traits.append([verb, "what was just", self._last[0]])
        if words_of(self._way_in)[:1] == [verb]:
            traits.append([*words, "after", self._way_in])
        return [" ".join(trait) for trait in traits]
