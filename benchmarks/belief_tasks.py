"""The standard tasks: recovery of parameters and of models, false alarms, and the example files.

Run from the checkout: ``python -m benchmarks.belief_tasks recovery|confusion|slope|files [--seed N] [--data DATA]``.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import revealed
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learners import STANDARD
from revealed.agents.belief.rollout import play_task
from revealed.envs.belief.experiments import EXPERIMENTS

FILES = {
    "gng_exampleData": "go-nogo",
    "igt_exampleData": "iowa",
    "pst_exampleData": "selection",
    "ts_exampleData": "two-step",
    "ra_data_attend": "risk",
    "ra_data_reappraisal": "risk",
    "dd_exampleData": "discounting",
    "prl_exampleData": "reversal",
    "bandit4arm2_exampleData": "bandit",
}


def cohort(task, people, rng, *, moved, shift=0.0):
    """Return a log and its truth. A ``moved`` population lies off the prior's centre, with other spreads."""
    model = revealed.simulate_belief(task=task, people=1, steps=2).agent.model
    mean = rng.normal(model.centre, moved * model.widths / 2)
    spread = np.array([each.spread for each in model.parameters]) * np.exp(
        rng.normal(0, moved * 0.4, len(mean))
    )
    agent = LearnerAgent.of(model, rng.normal(mean, spread, (people, len(mean))) + shift)
    experiment = EXPERIMENTS[task]
    return play_task(experiment, agent, np.full((people, 1), experiment.steps), rng, 0.02).log, agent.values


def recovery(options):
    print("| Task | Coverage | Centred | Moved | By parameter | Correlation | Error | Converged | Cautions |")
    for task in options.tasks:
        held, correlations, errors, converged, alarms = [], [], [], 0, 0
        for number in range(options.cohorts):
            log, truth = cohort(task, 40, np.random.default_rng([options.seed, number]), moved=number % 2)
            fit = revealed.fit_belief(log, task=task, seed=number)
            found, guess = fit.estimates.to_numpy(), fit.model.values(fit.model.centre)
            held.append(((fit.lower <= truth) & (truth <= fit.upper)).mean())
            correlations.append([np.corrcoef(*pair)[0, 1] for pair in zip(found.T, truth.T, strict=True)])
            errors.append(np.abs(found - truth).mean(axis=0) / np.abs(guess - truth).mean(axis=0))
            converged, alarms = (
                converged + fit.converged,
                alarms + revealed.compare_behaviour(fit)["outside"].any(),
            )
        held, correlation = pd.DataFrame(held), np.mean(correlations, axis=0)
        each = held.mean(axis=1)
        print(
            f"| `{task}` | {each.mean():.0%} ± {100 * each.sem():.0f} | {each[::2].mean():.0%} | "
            f"{each[1::2].mean():.0%} | {held.mean().min():.0%} to {held.mean().max():.0%} | "
            f"{correlation.min():.2f} to {correlation.max():.2f} | "
            f"{np.mean(errors):.2f} | {converged} of {len(held)} | {alarms} |",
            flush=True,
        )


def confusion(options):
    """Each model's people come from the population on which its prior is centred."""
    for task in options.tasks:
        names = list(STANDARD[task])
        for name in names:
            log = revealed.simulate_belief(task=task, agent=name, seed=options.seed).log
            found = revealed.fit_belief(log, task=task, seed=options.seed, brief=True).comparison
            winner, second = found.losses[names].sort_values().index[:2]
            shares = (
                found.nats[names].idxmin(axis=1).value_counts(normalize=True).reindex(names, fill_value=0)
            )
            cells = " | ".join(f"{share:.0%}" for share in shares)
            tie = "" if found.beats(winner, second) else f", tied with `{second}`"
            print(f"| `{task}` | `{name}` | {cells} | `{winner}`{tie} |", flush=True)


def slope(options):
    """150 two-step players, whose rationality rises with age in every cohort, and ``model_based`` in every other."""
    for number in range(options.cohorts):
        rng = np.random.default_rng([options.seed, number])
        age, planted = rng.uniform(8, 25, 150).round(1), 0.12 * (number % 2)
        log, _ = cohort(
            "two-step", 150, rng, moved=0, shift=np.outer(age - age.mean(), [planted, 0, 0, 0.05, 0.05, 0])
        )
        log = replace(log, table=log.table.assign(age=age.repeat(log.lengths)))
        start = time.process_time()
        fit = revealed.fit_belief(log, task="two-step", by="age", seed=number)
        row = fit.effects.set_index("parameter").loc["model_based"]
        print(
            f"Truth {planted / 4:.3f}: {row['estimate']:.3f} ({row['lower']:.3f} to {row['upper']:.3f}), "
            f"{fit.stop_reason}, {time.process_time() - start:.0f} s",
            flush=True,
        )


def files(options):
    print("| File | Model | Loss | Best | Best baseline | Converged | Time |")
    for name, task in FILES.items():
        start = time.process_time()
        fit = revealed.fit_belief(options.data / "tasks" / f"{name}.txt", task=task, seed=options.seed)
        losses, best = fit.comparison.losses, fit.comparison.best
        print(
            f"| `{name}` | `{fit.name}` | {losses[fit.name]:.4f} | `{best}` {losses[best]:.4f} | "
            f"{losses[['last trial', 'frequencies', 'chance']].min():.3f} | {fit.stop_reason} | "
            f"{time.process_time() - start:.0f} s |",
            flush=True,
        )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (recovery, confusion, slope, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--tasks", nargs="+", default=list(STANDARD))
    parser.add_argument("--cohorts", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
