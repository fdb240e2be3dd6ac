"""Runs a scripted agent in TextWorldExpress with three memories, on the servers that `TREEMEM_*` names.

For each game and seed, the agent plays ten tasks, and then variations that it has not seen. It plays each of
those twice: once undisturbed, and once with a kill at a random point. Each treemem run gets a new
space, which stays. This needs Java and `pip install textworld-express`.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from itertools import repeat
from random import Random
from secrets import token_hex
from statistics import fmean, quantiles

from closed_loop.games import GAMES, Games
from closed_loop.memories import NoMemory, Transcript, Treemem
from closed_loop.trials import Trial, run_trials
from treemem import Memory

CONDITIONS = ("no memory", "transcript", "treemem")
_RESAMPLES = 2000
Results = dict[str, list[Trial]]
"""The trials of each condition."""


@contextmanager
def empty_memory(condition: str, resume_tokens: int) -> Iterator[NoMemory]:
    """Gives a new memory of one of the `CONDITIONS`."""
    if condition == "treemem":
        with Memory(f"agent-{token_hex(6)}") as memory:
            yield Treemem(memory, resume_tokens)
    else:
        yield Transcript() if condition == "transcript" else NoMemory()


def run_game(game: str, arguments: Namespace) -> list[Results]:
    """Returns the results of one game, for each seed."""
    by_seed: list[Results] = []
    with closing(Games()) as games:
        for seed in arguments.seeds:
            by_seed.append({})
            for name in CONDITIONS:
                with empty_memory(name, arguments.budget) as memory:
                    by_seed[-1][name] = run_trials(games, memory, game, seed, arguments.fold, arguments.tasks)
    return by_seed


def pooled(all_results: list[Results]) -> Results:
    """Returns the trials of several games or seeds together."""
    return {name: [trial for results in all_results for trial in results[name]] for name in CONDITIONS}


def saving(results: Results) -> float:
    """Returns the share of the better baseline's steps that treemem saves."""
    *baselines, treemem = (fmean(trial.steps for trial in results[name]) for name in CONDITIONS)
    return 1 - treemem / min(baselines)


def interval(by_game: dict[str, list[Results]]) -> tuple[float, float]:
    """Returns a 95% bootstrap interval of the saving. It resamples seeds, whose trials share one memory."""
    random = Random(0)
    savings = [
        saving(pooled([one for seeds in by_game.values() for one in random.choices(seeds, k=len(seeds))]))
        for _ in range(_RESAMPLES)
    ]
    low, *_, high = quantiles(savings, n=40)
    return low, high


def report(title: str, results: Results) -> None:
    """Prints a line for each condition."""
    for name, trials in results.items():
        repeated = [trial.repeated for trial in trials if trial.repeated is not None]
        print(
            f"{title:<13}{name:<11} won {fmean(trial.won for trial in trials):.2f}"
            f"  steps {fmean(trial.steps for trial in trials):4.1f}"
            f"  kills with no step repeated {repeated.count(0)}/{len(repeated)}"
            f"  steps repeated {sum(repeated)}",
            flush=True,
        )


def main() -> None:
    """Prints the success, the steps and the repeated steps of each condition, by game and in all."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=list(GAMES), default=list(GAMES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[201, 202, 203, 204, 205])
    parser.add_argument("--fold", choices=["dev", "test"], default="test", help="use dev while you develop")
    parser.add_argument("--tasks", type=int, default=8, help="the unseen tasks of each game and seed")
    parser.add_argument("--budget", type=int, default=1500, help="the budget of resume, in tokens")
    parser.add_argument("--jobs", type=int, default=2, help="how many games run at once")
    arguments = parser.parse_args()
    by_game: dict[str, list[Results]] = {}
    with ProcessPoolExecutor(arguments.jobs) as pool:
        all_results = pool.map(run_game, arguments.games, repeat(arguments))
        for game, results in zip(arguments.games, all_results, strict=True):
            by_game[game] = results
            report(game, pooled(results))
    everything = pooled([results for seeds in by_game.values() for results in seeds])
    report("all", everything)
    low, high = interval(by_game)
    print(f"steps saved against the better baseline: {saving(everything):.0%} (95%: {low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main()
