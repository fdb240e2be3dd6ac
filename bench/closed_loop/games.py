"""Presents TextWorldExpress's games to the agent, which sees only what a player would."""

import os
import shutil
from dataclasses import dataclass

from textworld_express import TextWorldExpressEnv

from treemem_infra.programs import Programs

STEP_LIMIT = 50
# The games `arithmetic` and `sorting` are left out, since the agent cannot calculate.
# Each game's options. They are fixed, and the agent is told neither them nor the game's name.
GAMES = {
    "coin": "numLocations=5,includeDoors=1,numDistractorItems=5",
    "cookingworld": "numLocations=1,numIngredients=1,numDistractorItems=2,includeDoors=0",
    "mapreader": "numLocations=5,maxDistanceApart=2",
    "peckingorder": "",
    "simonsays": "",
    "twc": "numLocations=1,numItemsToPutAway=2,includeDoors=0",
}


@dataclass(frozen=True)
class Scene:
    """What the player sees. `reply` is the game's answer to the last command, and `view` shows the place."""

    goal: str
    reply: str
    view: str
    commands: list[str]
    gain: int
    """1 if the last command raised the score, -1 if it lowered it, and otherwise 0."""
    won: bool
    lost: bool


class Games:
    """Runs one game at a time, in a Java process of its own."""

    def __init__(self) -> None:
        if not shutil.which("java"):  # the local stack's Java then serves
            os.environ.setdefault("JAVA_HOME", str(Programs().java_and_jars[0].parents[1]))
        self._env = TextWorldExpressEnv(envStepLimit=10 * STEP_LIMIT)

    def start(self, game: str, fold: str, variation: int) -> Scene:
        """Starts a variation. The folds `train`, `dev` and `test` have different variations."""
        _, info = self._env.reset(seed=variation, gameFold=fold, gameName=game, gameParams=GAMES[game])
        return _scene(info)

    def act(self, command: str) -> Scene:
        """Carries out a command."""
        return _scene(self._env.step(command)[3])

    def close(self) -> None:
        """Ends the Java process."""
        del self._env  # its destructor closes it, and fails if that has been done already


def _scene(info: dict) -> Scene:
    return Scene(
        goal=info["taskDescription"],
        reply=info["observation"].strip(),
        view=info["look"].strip(),
        commands=sorted(set(info["validActions"])),
        gain=(info["reward"] > 0) - (info["reward"] < 0),
        won=info["tasksuccess"],
        lost=info["taskfailure"],
    )
