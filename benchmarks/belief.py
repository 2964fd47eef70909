"""Forward-backward against hmmlearn, the time of a default fit, and the memory of a million steps.

Run from the checkout: ``python -m benchmarks.belief``.
"""

import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM

import revealed
from benchmarks.timing import best_times, run_command
from revealed.agents.belief.learner import Rules
from revealed.core.threads import one_thread
from revealed.irl.belief.em import m_step
from revealed.irl.belief.likelihood import Likelihood
from revealed.logs.sequences import Sequences

SESSIONS, STEPS, SYMBOLS = 1_000, 200, 20


def our_iteration(task: revealed.BeliefTask, trials: Sequences) -> None:
    """Plan, run forward-backward and re-estimate: all of an EM iteration, with one matrix per action."""
    model = revealed.BeliefModel.near_world(task)
    m_step(model, Likelihood(task, model, joint=True).expect(trials)[1])


def on_one_thread(task: revealed.BeliefTask, trials: Sequences) -> None:
    with one_thread():
        our_iteration(task, trials)


def their_iteration(task: revealed.BeliefTask, symbols: np.ndarray) -> None:
    model = CategoricalHMM(
        task.states, n_features=SYMBOLS, n_iter=1, init_params="", implementation="scaling"
    )
    model.startprob_, model.transmat_, model.emissionprob_ = task.initial, task.transition[0], task.emission
    model.fit(symbols, [STEPS] * SESSIONS)


def forward_backward() -> None:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    print(
        "| States | hmmlearn | Ours, all cores | Ratio | Ours, one thread | Ratio |\n|---|---|---|---|---|---|"
    )
    for states in (5, 10, 30):
        size = {"people": SESSIONS, "sessions": 1, "steps": STEPS}
        cohort = revealed.simulate_belief(states=states, observations=SYMBOLS, actions=3, **size)
        task, trials = cohort.task, Rules.of_task(cohort.task).trials(cohort.log)
        theirs, *ours = best_times(
            partial(their_iteration, task, cohort.log.observations[:, None]),
            partial(our_iteration, task, trials),
            partial(on_one_thread, task, trials),
        )
        cells = " | ".join(f"{1000 * seconds:.1f} ms | {theirs / seconds:.0f}×" for seconds in ours)
        print(f"| {states} | {1000 * theirs:.0f} ms | {cells} |")


def whole_fits() -> None:
    print("\n| `revealed fit belief`, 10 states | Time | Peak memory |\n|---|---|---|")
    for sessions in (100, 1_000):
        with tempfile.TemporaryDirectory() as name:
            folder, world = Path(name), ("--states", 10, "--actions", 3)
            run_command("simulate", "belief", *world, "--sessions", sessions, "--out", folder)
            files = folder / "events.csv", "--task", folder / "task.json", "--out", folder / "fit"
            seconds, memory = run_command("fit", "belief", *files)
        print(f"| {1000 * sessions:,} steps | {seconds:.1f} s | {memory:.2f} GB |")


if __name__ == "__main__":
    forward_backward()
    whole_fits()
