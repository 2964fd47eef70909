"""Whether findings hold: across seeds on real logs, and on cohorts that strain the population.

Run from the checkout: ``python -m benchmarks.findings cohorts [CASE…]`` or ``… seeds DATA [LOG…]``
(docs/results/findings.md).
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import revealed
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.cohort import BeliefCohort
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.rollout import play_task
from revealed.envs.belief.catalogue import reversal_task
from revealed.irl.shopping.baselines import visit_shares
from revealed.report.belief.findings import findings

SEEDS, FIT_SEEDS = range(700, 710), range(500, 510)


def shoppers(seed: int, **options: float) -> dict[str, object]:
    cohort = revealed.simulate_shopping(seed=seed, **options)
    fit = revealed.fit_shopping(cohort.log, seed=seed)
    errors = {"error": fit.weights, "error of shares": visit_shares(cohort.log)}
    found = {name: (each - cohort.truth).abs().sum(axis=1).mean() for name, each in errors.items()}
    if satiation := fit.reward == "satiation":
        views = fit.posterior.population.set_index("parameter").loc["max_views"]
        found["M held"] = views["lower"] <= cohort.task.max_views <= views["upper"]
    return scored(cohort.truth, fit) | found | {"satiation": satiation, "tied": bool(fit.tie)}


def planners(seed: int, people: int = 100) -> dict[str, object]:
    """All of a person's rewards rise together, by a standard deviation of 0.5."""
    usual = revealed.simulate_planning(people=people, seed=seed).truth
    rewards = usual + np.random.default_rng(seed).normal(0, 0.5, (people, 1))
    cohort = revealed.simulate_planning(reward=rewards, people=people, seed=seed)
    fit = revealed.fit_planning(cohort.log, cohort.task, seed=seed)
    discounts = fit.parameters.query("parameter == 'discount'")["estimate"]
    error = np.sqrt(((fit.estimates - cohort.truth) ** 2).mean(axis=None))
    return scored(cohort.truth, fit) | {
        "rmse": error,
        "least discount": discounts.min(),
        "most": discounts.max(),
    }


def maximisers(seed: int, **options: object) -> dict[str, object]:
    """Planners without noise. A state is held if its true visits lie within 0.01 of the forecast's interval."""
    result = revealed.validate_planning(people=100, seed=seed, **options)
    fit = replace(result.fit, sessions=result.fit.sessions.cut(result.cohort.steps))
    answer, truth = (
        revealed.what_if_planning(fit, result.changed, seed=seed),
        result.visits["truth"].to_numpy(),
    )
    visits = answer.visits
    return {
        **result.table["transfer"],
        **{name: result.scores[name] for name in ("rmse", "coverage")},
        "states held": ((visits["lower"] - 0.01 <= truth) & (truth <= visits["upper"] + 0.01)).mean(),
        "length held": answer.length["lower"] - 0.01 <= truth.sum() <= answer.length["upper"] + 0.01,
        "noiseless": fit.identification.noiseless,
        "converged": fit.converged,
    }


def players(seed: int, spread: float) -> dict[str, object]:
    """Sharp Bayes players who lapse often, whose unconstrained parameters differ by ``spread``."""
    task, rng = reversal_task(), np.random.default_rng(seed)
    model = learner_model("bayes", Rules.of_task(task))
    agent = LearnerAgent.of(
        model, rng.normal(model.unconstrained(np.array([0.75, 0.25, 0.1, 10, 0, 0.1])), spread, (16, 6))
    )
    cohort = BeliefCohort.of(task, agent, play_task(task, agent, np.full((16, 1), 200), rng))
    fit = revealed.fit_belief(cohort.log, task="reversal", rivals="none", seed=seed)
    own = {"p_high held": scored(cohort.truth[["p_high"]], fit)["coverage"]}
    return scored(cohort.truth, fit) | own | {"switch_rate": fit.estimates["switch_rate"].median()}


def scored(truth: pd.DataFrame, fit: revealed.Fit) -> dict[str, object]:
    inside = (fit.lower[truth.columns] <= truth) & (truth <= fit.upper[truth.columns])
    return {"coverage": inside.mean(axis=None), "converged": fit.converged}


CASES = {
    "minority": lambda seed: shoppers(
        seed, people=100, concentration=160**0.5, taste_ratio=10, minority=0.12
    ),
    "drift": lambda seed: shoppers(seed, people=40, pages=6, drift=0.5),
    "together": planners,
    "optimal": lambda seed: maximisers(seed, agent="optimal", lapse=0.1 * (seed % 2)),
    "ppo": lambda seed: maximisers(seed, agent="ppo"),
    "alike": lambda seed: players(seed, 0.0),
    "unlike": lambda seed: players(seed, 0.3),
}


def cohorts(*names: str) -> None:
    for name in names or CASES:
        start = time.process_time()
        # A cohort of players holds or misses a parameter all together, so their mean needs more cohorts.
        used = [seed - less for less in (200, 100, 0)[-3 if "like" in name else -1 :] for seed in SEEDS]
        table = pd.DataFrame([CASES[name](seed) for seed in used], used).astype(float)
        print(f"{name}, {(time.process_time() - start) / len(used):.0f} CPU s a cohort")
        print(pd.concat([table, table.agg(["mean"])]).round(3).to_string(), flush=True)


def iowa(data: Path) -> pd.DataFrame:
    table = pd.read_csv(data / "tasks/igt_exampleData.txt", sep="\t")
    return table.assign(outcome=table.pop("gain") + table.pop("loss"))


LOGS = {
    "prl": ("tasks/prl_exampleData.txt", "reversal"),
    "reversal": ("reversal/trials.csv.gz", "reversal"),
    "iowa": (iowa, "bandit"),
    "four arms": ("tasks/bandit4arm2_exampleData.txt", "bandit"),
    "bandit": ("bandit/trials.csv.gz", "bandit"),
    "ga4": ("ga4/train.csv.gz", None),
    "msnbc": ("msnbc/train.csv.gz", None),
    "pakdd15": ("pakdd15/events.csv.gz", None),
}


def seeds(data: str, *names: str) -> None:
    for name in names or LOGS:
        (source, task), totals = LOGS[name], []
        source = source(Path(data)) if callable(source) else Path(data, source)
        for seed in FIT_SEEDS:
            start = time.process_time()
            fit = (
                revealed.fit_belief(source, task=task, seed=seed)
                if task
                else revealed.fit_shopping(source, seed=seed)
            )
            totals.append(fit.comparison.nats.sum())
            said = findings(fit).finding if task else f"{fit.reward}, tied with {fit.tie and fit.tie.names}"
            print(
                f"{name} {seed}: {time.process_time() - start:.0f} s, {fit.converged=}: {said[:150]}",
                flush=True,
            )
        table = pd.DataFrame(totals).agg(["mean", np.ptp]).T.sort_values("mean")
        print(table.round(1).to_string(), flush=True)


if __name__ == "__main__":
    {"cohorts": cohorts, "seeds": seeds}[sys.argv[1]](*sys.argv[2:])
