"""The three memories that the agent is run with. Each is told the same things, and gives back text."""

import json
from typing import Any

from closed_loop.games import Scene
from closed_loop.parser import LOST, WON, Move, Tally, task_line
from treemem import Memory
from treemem_core.languages.tokens import count_tokens

TRANSCRIPT_TOKENS = 800
_LESSONS = 20


class NoMemory:
    """Keeps nothing. Its methods are those of every memory."""

    def begin(self, task: str, scene: Scene) -> None:
        """Notes that a task has begun, with this scene."""

    def note(self, task: str, moves: list[Move], scenes: list[Scene]) -> None:
        """Notes the last few of a task's moves, one for each of the scenes that they led to."""

    def finish(self, task: str, scene: Scene, tally: Tally) -> None:
        """Notes that a task has ended, and may be learned from."""

    def abandon(self) -> None:
        """Leaves the present task unfinished, so that no later task learns from it."""

    def read(self, task: str, goal: str) -> str:
        """Returns what the agent is told when its process starts."""
        return ""


class Transcript(NoMemory):
    """Keeps all that was said and done, across tasks, and gives back the end of it."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._finished_lines = 0

    def begin(self, task: str, scene: Scene) -> None:
        self._lines += [task_line(scene.goal), " ".join(scene.reply.split())]

    def note(self, task: str, moves: list[Move], scenes: list[Scene]) -> None:
        for move, scene in zip(moves[-len(scenes) :], scenes, strict=True):
            self._lines += [move.line(), " ".join(scene.reply.split())]

    def finish(self, task: str, scene: Scene, tally: Tally) -> None:
        self._lines.append(WON if scene.won else LOST if scene.lost else "The steps ran out.")
        self._lines.append(tally.line())
        self._finished_lines = len(self._lines)

    def abandon(self) -> None:
        del self._lines[self._finished_lines :]

    def read(self, task: str, goal: str) -> str:
        start, tokens = len(self._lines), 0
        while start and (tokens := tokens + count_tokens(self._lines[start - 1])) <= TRANSCRIPT_TOKENS:
            start -= 1
        return "\n".join(self._lines[start:])


class Treemem(NoMemory):
    """Writes to treemem, and reads it only through `lessons` and `resume`."""

    def __init__(self, memory: Memory, resume_tokens: int) -> None:
        self._memory, self._resume_tokens = memory, resume_tokens

    def begin(self, task: str, scene: Scene) -> None:
        self._memory.observe_messages(
            [{"role": "user", "content": scene.goal}, {"role": "tool", "content": scene.reply}], task=task
        )

    def note(self, task: str, moves: list[Move], scenes: list[Scene]) -> None:
        exchanges = map(_exchange, moves[-len(scenes) :], scenes)
        plan = _plan_of(moves)
        numbers = [f"{i + 1}.{j + 1}" for i, step in enumerate(plan) for j in range(len(step["steps"]))]
        with self._memory.batch():
            self._memory.observe_messages([message for pair in exchanges for message in pair], task=task)
            self._memory.plan(task, plan)
            for number in numbers[-len(scenes) :]:
                self._memory.mark(task, number, "done")

    def finish(self, task: str, scene: Scene, tally: Tally) -> None:
        self._memory.finish(task, scene.won)
        self._memory.remember(f"{scene.goal}\n{tally.line()}", "experience")
        self._memory.settle()

    def read(self, task: str, goal: str) -> str:
        lessons = "\n".join(hit.text for hit in self._memory.lessons(goal, limit=_LESSONS, task=task))
        return f"{lessons}\n{self._memory.resume(task, self._resume_tokens).text}"


def _exchange(move: Move, scene: Scene) -> list[dict[str, Any]]:
    """Returns a move as a tool's call, and the scene that it led to as that call's result."""
    call = {"id": "c", "function": {"name": "act", "arguments": json.dumps({"command": move.command})}}
    result = {"role": "tool", "tool_call_id": "c", "content": scene.reply, "is_error": scene.lost}
    return [{"role": "assistant", "tool_calls": [call]}, result]


def _plan_of(moves: list[Move]) -> list[dict[str, Any]]:
    """Returns the plan so far: a step for each rise of the score, made of the moves that led to it."""
    plan: list[dict[str, Any]] = []
    for number, move in enumerate(moves):
        if number == 0 or moves[number - 1].gain > 0:
            plan.append({"title": "Explore", "steps": []})
        plan[-1]["steps"].append(move.line())
        if move.gain > 0:
            plan[-1]["title"] = f"`{move.command}`"
    return plan
