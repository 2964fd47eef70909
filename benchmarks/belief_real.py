"""Held-out prediction of real people's choices, and the time of the fits.

Run from the checkout: ``python -m benchmarks.belief_real DATA [reversal|bandit|hints|speed]``. Each data set is
``DATA/NAME/trials.csv.gz``, as a belief log (docs/results/README.md, "Data").
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import revealed
from benchmarks.timing import best_times, run_command
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import RATIONALITY, STICKINESS, Rules
from revealed.experiments.belief.recovery import log_loss

DRAWS = 32
"""Of each chain, on the two large logs. That is enough to predict."""


class OwnDeltaRule(revealed.Learner):
    """``rescorla-wagner``, as a user would write it."""

    parameters = (revealed.Parameter("rate", 0.35, 0, 1), RATIONALITY, STICKINESS)

    def start(self):
        self.value = np.full(self.actions, 0.5)

    def choose(self, action):
        return self.rationality * self.value[action] + (self.stickiness if action == self.last else 0.0)

    def update(self, action, observation, pay):
        self.value[action] += self.rate * (pay - self.value[action])


def hint_task() -> revealed.BeliefTask:
    """Two arms and a hint. The observations are loss, win, and a hint for arm 0 or 1."""
    pays, hint = [[0.2, 0.8, 0, 0], [0.8, 0.2, 0, 0]], [[0, 0, 1, 0], [0, 0, 0, 1]]
    named = [["rest", "pay_rate", 0, 0], ["pay_rate", "rest", 0, 0]]
    believed = {
        "transition": [[["rest", "switch_rate"], ["switch_rate", "rest"]]] * 3,
        "emission": [named, named[::-1], hint],
        "reward": [[0.8, 0.2, "hint"], [0.2, 0.8, "hint"]],
    }
    world = [[[0.95, 0.05], [0.05, 0.95]]] * 3, [pays, pays[::-1], hint], [[0.8, 0.2, 0], [0.2, 0.8, 0]]
    return revealed.BeliefTask(*world, 0.9, 5, believed=believed)


def held_out(log: revealed.BeliefLog, early: np.ndarray, **options: object) -> None:
    start, late = time.process_time(), log.select(~early)
    fit = revealed.fit_belief(log.select(early), **options)
    print(f"{fit}\n{time.process_time() - start:.0f} CPU seconds")
    predictions = revealed.predict_belief(fit, late)
    as_published = log_loss(predictions.table.iloc[:, 3:].to_numpy(), late.actions.clip(0))
    print(f"{predictions}\nWith missed trials counted as action 0: {as_published:.3f}\n")


def reversal(data: Path) -> None:
    log = revealed.read_belief_log(data / "reversal" / "trials.csv.gz")
    held_out(log, log.table["step"].to_numpy() < 125, task="reversal")


def bandit(data: Path) -> None:
    log = revealed.read_belief_log(data / "bandit" / "trials.csv.gz", bandit=True)
    for model in ("best", "forgetting"):
        held_out(
            log,
            log.table["session"].astype(int).to_numpy() < 8,
            task="bandit",
            model=model,
            max_iterations=DRAWS,
        )


def hints(data: Path) -> None:
    log = revealed.read_belief_log(data / "hints" / "trials.csv.gz")
    held_out(log, log.table["step"].to_numpy() < 800, task=hint_task(), max_iterations=DRAWS)


def speed(data: Path) -> None:
    small, large = data / "reversal" / "trials.csv.gz", data / "bandit" / "trials.csv.gz"
    runs = {
        "Compiling, in a fresh install": (small, "--task", "reversal", "--max-iterations", 4),
        "22 × 160 trials, with every rival": (small, "--task", "reversal"),
        "132,251 trials, `routine` alone": (
            large,
            "--task",
            "bandit",
            "--model",
            "routine",
            "--rivals",
            "none",
        ),
        "132,251 trials, `bayes` with every rival": (large, "--task", "reversal"),
    }
    print("| `revealed fit belief` | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in runs.items():
            seconds, memory = run_command(
                "fit", "belief", *arguments, "--out", f"{folder}/fit", NUMBA_CACHE_DIR=folder
            )
            print(f"| {name} | {seconds:.0f} s | {memory:.2f} GB |", flush=True)
    own_learner(data)


def own_learner(data: Path) -> None:
    log, runs = revealed.read_belief_log(data / "bandit" / "trials.csv.gz"), []
    for choice in ("rescorla-wagner", OwnDeltaRule):
        model = learner_model(choice, Rules.of_bandit(log))
        likelihood, scores = (
            model.likelihood(model.sequences(log)),
            np.tile(model.centre, (8, len(log.people), 1)),
        )
        runs.append(lambda likelihood=likelihood, scores=scores: likelihood(scores))
    built_in, own = (1e9 * seconds / 8 / len(log) for seconds in best_times(*runs, repeats=20))
    print(
        f"\nThe likelihood, in ns a trial: built in {built_in:.1f}, a user's own {own:.1f} ({own / built_in:.2f}×)"
    )


if __name__ == "__main__":
    for name in sys.argv[2:] or ("reversal", "bandit", "hints", "speed"):
        globals()[name](Path(sys.argv[1]))
