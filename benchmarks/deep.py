"""Full training runs of the deep agents (docs/results/deep.md).

python -m benchmarks.deep [shopper|recurrent] [--seeds N]
"""

import argparse
import time
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import revealed
import revealed.agents.deep.training  # loads torch before anything is timed
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.shopping import shoppers
from revealed.experiments.shopping.metrics import optimality

SWITCH_RATES = (0.02, 0.05, 0.1, 0.2, 0.3)


def show(rows: list[dict[str, float]], by: str) -> None:
    """Print a Markdown table of the means over seeds, with their range."""
    groups = pd.DataFrame(rows).groupby(by, sort=False)
    table = groups.agg(
        lambda x: f"{x.mean():.3f}" + (f" ({x.min():.3f}–{x.max():.3f})" if len(x) > 1 else "")
    )
    lines = [[by, *table], ["---"] * (1 + table.shape[1]), *table.reset_index().to_numpy()]
    print(*("| " + " | ".join(map(str, line)) + " |" for line in lines), "", sep="\n", flush=True)


def shopper(seeds: range) -> None:
    """One policy for 150 people: how well it shops, and how well their weights come back."""
    task, population, rows = revealed.ShoppingTask(), revealed.Population(people=150), []
    for seed in seeds:
        start = time.process_time()
        policy = revealed.ppo_shopper(task, seed=seed)
        seconds = time.process_time() - start
        cohort = revealed.simulate_cohort(task, population, policy, seed)
        measures = {
            "Optimality": optimality(cohort),
            "Optimality of random clicks": optimality(
                revealed.simulate_cohort(task, population, shoppers.random, seed)
            ),
        }
        for method in ("bayes", "grid"):
            fit = revealed.fit_shopping(cohort.log, method=method, reward="satiation", seed=seed)
            scores = revealed.score_shopping(cohort, fit, seed=seed).scores
            measures[f"L1, {method}"] = scores["l1"]
        measures |= {
            "L1, visit shares": scores["l1_shares"],
            "L1, uniform guess": scores["l1_uniform"],
            "Training, CPU seconds": seconds,
        }
        rows += [{"Measure": name, "Value": value} for name, value in measures.items()]
    show(rows, "Measure")


def most_likely_rate(log: revealed.BeliefLog, task: revealed.BeliefTask) -> float:
    """Fit one Bayes filter to all of one person's sessions, with no prior or lapses, and return its switch rate."""
    model = learner_model("bayes", Rules.of_task(task))
    likelihood = model.likelihood(model.sequences(log))

    def loss(scores: np.ndarray) -> float:
        return -likelihood(np.append(scores, -30)[None, None])[0][0, 0] / len(log)

    best = minimize(loss, model.centre[:-1], jac="3-point", method="L-BFGS-B", tol=1e-12)
    return model.values(np.append(best.x, -30))[model.names.index("switch_rate")]


def recurrent(seeds: range) -> None:
    """Agents trained at several switch rates, all observed in the same world, so that only their beliefs differ."""
    world, rows, seconds = revealed.reversal_task(switch_rate=0.1), [], []
    for rate, seed in product(SWITCH_RATES, seeds):
        task, start = revealed.reversal_task(switch_rate=rate), time.process_time()
        agent = revealed.recurrent_agent(task, seed=seed)
        seconds.append(time.process_time() - start)
        cohort = revealed.rollout_belief(world, agent, people=40, steps=200, seed=seed)
        pooled = revealed.fit_belief(cohort, task="reversal", seed=seed).posterior.population.set_index(
            "parameter"
        )
        row = {"Trained on": rate, "Pooled fit": pooled.loc["switch_rate", "estimate"]}
        model = learner_model("bayes", Rules.of_task(task))
        exact = LearnerAgent(
            model, pd.DataFrame([[0.8, 0.2, rate, task.rationality, 0, 0]], columns=model.names)
        )
        for name, player in {"agent": agent, "Bayes filter": exact}.items():
            observed, at_home = (
                revealed.rollout_belief(where, player, people=1, sessions=2000, steps=100, seed=seed)
                for where in (world, task)
            )
            row[f"Best fit, {name}"] = most_likely_rate(observed, world)
            row[f"Pay, {name}"] = at_home.observations.mean()
        rows.append(row)
    show(rows, "Trained on")
    ranks = pd.DataFrame(rows).corr("spearman").loc["Trained on", ["Pooled fit", "Best fit, agent"]]
    print("Rank correlation with the trained rate:", ranks.round(2).to_dict())
    print(f"Training: {np.mean(seconds):.0f} CPU seconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Full training runs of the deep agents.")
    parser.add_argument("part", nargs="?", choices=["shopper", "recurrent"])
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    for part in (shopper, recurrent):
        if arguments.part in (None, part.__name__):
            part(range(arguments.seeds))
