"""Do a learner's intervals hold: under lapses, for believed rewards, and for the effects of a group?

Run from the checkout: ``python -m benchmarks.belief_recovery [lapses|doors|unscaled|groups|segments] [OPTIONS]``.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import revealed
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.belief.simulation import POPULATIONS
from revealed.experiments.validation import parameter_scores


def door_task(*, scaled: bool = True) -> revealed.BeliefTask:
    """A prize moves among three doors. Listening costs a little, and opening a door hides the prize afresh.

    People have their own idea of the cost of listening, and of the prize behind the first door. Unless ``scaled``,
    it is the wrong door's cost instead, which leaves only one fixed reward, and so no scale.
    """
    same, even = np.eye(3, dtype=bool), [np.full((3, 3), 1 / 3).tolist()] * 3
    reward = [
        ["listening", *(1 if right else -1 if scaled else "wrong_door" for right in row)] for row in same
    ]
    reward[0][1] = "first_prize" if scaled else 1
    believed = {
        "transition": [np.where(same, "stay", "rest").tolist(), *even],
        "emission": [np.where(same, "accuracy", "rest").tolist(), *even],
        "reward": reward,
    }
    transition, emission = ([np.where(same, chance, (1 - chance) / 2), *even] for chance in (0.9, 0.7))
    return revealed.BeliefTask(
        transition, emission, np.c_[[-0.1] * 3, 2 * same - 1], 0.9, 6, believed=believed
    )


def coverage(seeds: range, draws: int | None, **cohort: object) -> None:
    tables = {}
    for seed in seeds:
        truth = revealed.simulate_belief(seed=seed, **cohort)
        fit = revealed.fit_belief(truth.log, task=truth.task, max_iterations=draws, seed=seed)
        tables[seed] = parameter_scores(truth.parameters, fit, fit.model)
        print(f"Seed {seed}: {tables[seed]['coverage'].mean():.3f}; {fit.stop_reason}", flush=True)
    table = pd.concat(tables)
    each = table["coverage"].groupby(level=0).mean()
    print(f"Coverage {each.mean():.3f} ± {each.sem():.3f}")
    print(table.groupby("parameter", sort=False).mean().round(3))


def lapses(seeds: range, draws: int | None) -> None:
    coverage(seeds, draws, task="reversal", lapse=0.1)


def doors(seeds: range, draws: int | None) -> None:
    coverage(seeds, draws, task=door_task(), steps=300)


def unscaled(seeds: range, draws: int | None) -> None:
    coverage(seeds, draws, task=door_task(scaled=False), steps=300)


def two_kinds(seed: int, shift: list[float]) -> tuple[revealed.BeliefLog, np.ndarray]:
    """Return 40 reversal players × 250 trials, of whom every other one has scores moved by ``shift``."""
    task, rng, kind = revealed.reversal_task(), np.random.default_rng(seed), np.arange(40) % 2
    model, (mean, spread) = learner_model("bayes", Rules.of_task(task)), POPULATIONS[Reversal]
    scores = rng.normal([*mean, -3.5], [*spread, 0.5], (40, 6)) + np.outer(kind - 0.5, shift)
    agent = LearnerAgent(model, pd.DataFrame(model.values(scores), columns=model.names))
    log = revealed.rollout_belief(task, agent, people=40, steps=250, seed=rng)
    return revealed.BeliefLog(log.table.assign(group=np.array(["a", "b"])[kind].repeat(250))), kind


def groups(seeds: range, draws: int | None) -> None:
    """The groups' switch rates are about 6% and 17%, and nothing else differs."""
    logs = (two_kinds(seed, [0, 0, 1.2, 0, 0, 0])[0] for seed in seeds)
    effects = pd.concat(
        revealed.fit_belief(log, task="reversal", by="group", max_iterations=draws).effects for log in logs
    )
    effects["excludes 0"] = effects.eval("lower > 0 or upper < 0")
    print(effects.groupby("parameter", sort=False)[["estimate", "excludes 0"]].mean().round(3))


def segments(seeds: range, draws: int | None) -> None:
    """One kind expects rare switches and repeats itself; the other expects many, and tends to alternate."""
    for seed, (planted, shift) in product(seeds, {2: [0, 0, 2.5, 0, -2.5, 0], 1: [0] * 6}.items()):
        log, kind = two_kinds(seed, shift)
        found = revealed.fit_belief(log, task="reversal", segments="auto", max_iterations=draws).segments
        chances = found.pivot(index="person", columns="segment", values="chance")
        index = adjusted_rand_score(kind % planted, chances.idxmax(axis=1))
        print(
            f"Seed {seed}: planted {planted}, found {chances.shape[1]}, adjusted Rand index {index:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lapses, doors, unscaled, groups, segments)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=list(parts))
    parser.add_argument("--cohorts", type=int, default=6)
    parser.add_argument("--draws", type=int, help="A cap on the draws of each chain.")
    arguments = parser.parse_args()
    for name, part in parts.items():
        if arguments.part in (None, name):
            part(range(arguments.cohorts), arguments.draws)
