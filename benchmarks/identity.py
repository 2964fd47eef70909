"""The speed of ``identify`` and ``consistency``, and the accuracy figures that no study plan gives.

Run from the checkout: ``python -m benchmarks.identity speed DATA``, where DATA holds ``pakdd15/events.csv.gz``; or
``diagnoses DATA``, where it holds ``bandit/trials.csv.gz``; or ``classifiers``, ``coverage``, ``drift``, ``amounts``,
``rationality`` or ``planners``. The last three take a number of cohorts.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import revealed
from benchmarks.timing import best_times, run_command
from revealed.experiments.identity.crossvalidation import CrossValidation
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.reliability import intraclass_correlations
from revealed.experiments.identity.settings import ClassifierSettings
from revealed.logs.events import ShoppingLog
from revealed.logs.writing import write_table


def show(table: pd.DataFrame) -> None:
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    for row in rows:
        print("|", " | ".join(f"{cell:z.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|")


def speed(data: str) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        small, large, out = (Path(folder, name) for name in ("small.csv", "large.csv", "out"))
        write_table(revealed.simulate_shopping(effect=1.5).log.to_frame(), small)
        write_table(revealed.simulate_shopping(people=100_000, sessions=2, steps=10).log.to_frame(), large)
        run_command("identify", small, "--label", "gender", "--out", out)  # compiles
        for name, arguments in {
            "`identify`, 30 people × 4 sessions": ("identify", small, "--label", "gender"),
            "`identify`, PAKDD'15": ("identify", Path(data, "pakdd15/events.csv.gz"), "--label", "gender"),
            "`consistency`, 30 people × 4 sessions": ("consistency", small),
            "`consistency --method grid`, 100,000 people × 2 sessions": (
                "consistency",
                large,
                "--method",
                "grid",
            ),
        }.items():
            seconds, memory = run_command(*arguments, "--out", out)
            summary = json.loads((out / "summary.json").read_text())
            scores = ", ".join(
                f"{key} {summary[key]:.3f}" for key in ("auroc", "auroc_shares", "icc") if key in summary
            )
            rows.append((name, f"{seconds:.1f} s", f"{memory:.2f} GB", scores))
    show(pd.DataFrame(rows, columns=["Command", "Time", "Memory", "Scores"]))

    cohort = revealed.simulate_shopping(people=3000, sessions=1, effect=1)
    weights, labels = cohort.weights.to_numpy(), cohort.people["gender"]
    validation = CrossValidation(
        LogDiscriminant(), labels, np.arange(3000), ClassifierSettings(permutations=99)
    )
    ours, theirs = best_times(
        lambda: validation.test(weights, 1, ""),
        lambda: permutation_test_score(
            LinearDiscriminantAnalysis(), weights, labels.cat.codes, scoring="roc_auc", n_permutations=99
        ),
        repeats=2,
    )
    print(f"\n99 shuffles of 3,000 people: {ours:.3f} s; scikit-learn, {theirs:.1f} s; {theirs / ours:.0f}×")


def classifiers() -> None:
    """Mean held-out AUROC over gender, major and four kinds of cohort, on the grid search's weights."""
    rivals = {
        "`linear`": LogDiscriminant(),
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
        "`woe`": revealed.WeightsOfEvidence(),
        "`woe --bins paper`": revealed.WeightsOfEvidence("paper"),
    }
    kinds = [
        {},
        {"concentration": 0.5},
        {"agent": "lapsing", "sessions": 2},
        {"steps": 8, "steps_spread": 0.7},
    ]
    rows = []
    for people, effect, cohorts in (30, 1.5, 24), (300, 1, 8):
        for seed in range(cohorts):
            cohort = revealed.simulate_shopping(people=people, effect=effect, seed=seed, **kinds[seed % 4])
            fit = revealed.fit_shopping(cohort.log, method="grid")
            units = {
                "person": (fit.weights.to_numpy(), np.arange(people)),
                "session": (fit.search.medoids, cohort.log.session_person),
            }
            rows += [
                (name, f"{people} people, by {unit}", validation.aurocs(weights).mean())
                for name, classifier in rivals.items()
                for unit, (weights, person) in units.items()
                for label in ("gender", "major")
                for validation in [
                    CrossValidation(classifier, cohort.people[label], person, ClassifierSettings(seed=seed))
                ]
            ]
    table = pd.DataFrame(rows, columns=["Classifier", "cohort", "auroc"])
    show(table.pivot_table("auroc", "Classifier", "cohort", sort=False).reset_index())


def coverage(cohorts: int = 200) -> None:
    """How often the AUROC's interval, on true weights, holds the mean AUROC over all the cohorts."""
    rows = []
    for people, effect in (30, 0), (30, 2), (300, 1):
        results = []
        for seed in range(cohorts):
            cohort = revealed.simulate_shopping(people=people, sessions=1, steps=1, effect=effect, seed=seed)
            validation = CrossValidation(
                LogDiscriminant(),
                cohort.people["gender"],
                np.arange(people),
                ClassifierSettings(permutations=0, seed=seed),
            )
            held_out = validation.evaluate(cohort.weights.to_numpy())
            results.append((held_out.auroc, held_out.lower, held_out.upper))
        auroc, lower, upper = np.transpose(results)
        rows.append(
            (people, effect, auroc.mean(), np.mean((lower <= auroc.mean()) & (auroc.mean() <= upper)))
        )
    show(pd.DataFrame(rows, columns=["People", "Effect", "Mean AUROC", "Coverage"]))


def drift(people: int = 100) -> None:
    rows = []
    for amount in 0, 0.2, 0.5, 1:
        cohort = revealed.simulate_shopping(people=people, drift=amount)
        result = revealed.consistency(cohort.log)
        scores, gaps = result.scores, result.by_gap["correlation"]
        rows.append(
            {
                "Drift": str(amount),
                "True ICC": intraclass_correlations(cohort.session_weights, np.full(people, 4))["icc"].iloc[
                    -1
                ],
                "ICC": scores["icc"],
                "ICC, shares": scores["icc_shares"],
                "1 apart": gaps[1],
                "3 apart": gaps[3],
                "Within / between": scores["within"] / scores["between"],
                "p": scores["p_value"],
                "Matched": scores["matched"],
                "Matched, shares": scores["matched_shares"],
            }
        )
    show(pd.DataFrame(rows))


SHORTAGES = {
    "1 session against 5": ({"sessions": 1}, {"sessions": 5}),
    "5 clicks a session against 20": ({"sessions": 2, "steps": 5}, {"sessions": 2}),
    "Both, and uneven": (
        {"sessions": 1, "steps": 6, "steps_spread": 0.8},
        {"sessions": 4, "sessions_spread": 0.8, "steps_spread": 0.5},
    ),
    "Browsing, leaving after 4 clicks against 15": (
        {"reward": "browsing", "sessions": 2, "steps": 4},
        {"reward": "browsing", "sessions": 2, "steps": 15},
    ),
}


def guests_and_members(guests: dict, members: dict, seed: int) -> ShoppingLog:
    """150 people of each kind. One seed gives both cohorts the same site and people, so each gives its own half."""
    frames = []
    for kind, (name, options) in enumerate({"guest": guests, "member": members}.items()):
        frame = revealed.simulate_shopping(people=300, seed=seed, **options).log.to_frame()
        frames.append(frame[frame["person"].cat.codes % 2 == kind].assign(kind=name))
    return revealed.read_shopping_log(pd.concat(frames))


def amounts(cohorts: str = "40") -> None:
    """``identify`` where guests and members have the same tastes and unequal amounts of data."""
    rows = []
    for name, (guests, members) in SHORTAGES.items():
        reward = guests.get("reward", "satiation")
        scores = pd.DataFrame(
            revealed.identify(
                guests_and_members(guests, members, seed), "kind", reward=reward, permutations=99, seed=seed
            ).scores
            for seed in range(int(cohorts))
        )
        significant = f"{(scores['p_value'] <= 0.05).sum()} of {cohorts}"
        rows.append(
            (name, scores["auroc"].mean(), significant, *scores[["auroc_shares", "auroc_amount"]].mean())
        )
    show(
        pd.DataFrame(
            rows, columns=["Guests against members", "AUROC", "p ≤ 0.05", "Visit shares", "Amount of data"]
        )
    )


def rationality(cohorts: str = "20") -> None:
    """``consistency`` on 40 people of unequal rationality, whose weights are the same or differ a little."""
    rows = []
    for name, concentration in {"Identical": 1e6, "Slightly different": 400}.items():
        p_values = []
        for seed in range(int(cohorts)):
            weights = np.random.default_rng(seed).dirichlet(np.full(10, 2.0))
            population = revealed.Population(
                people=40, concentration=concentration * weights, rationality_spread=0.8
            )
            log = revealed.simulate_cohort(revealed.ShoppingTask(), population, seed=seed).log
            scores = revealed.consistency(log, reward="satiation", permutations=99, seed=seed).scores
            p_values.append((scores["p_value"], scores["p_value_shares"]))
        rows.append((name, *(f"{count} of {cohorts}" for count in (np.array(p_values) <= 0.05).sum(axis=0))))
    show(pd.DataFrame(rows, columns=["Weights", "p ≤ 0.05", "By visit shares"]))


def planners(cohorts: str = "20") -> None:
    """Both analyses on 120 planners whose rewards differ only by a factor. The label is whether it is large."""
    rows = []
    for seed in range(int(cohorts)):
        cohort = revealed.simulate_planning(people=120, pages=12, spread=0, rationality_spread=0.6, seed=seed)
        options = {"task": cohort.task, "discount": 0.8, "permutations": 99, "seed": seed}
        size = cohort.truth.abs().sum(axis=1)
        rows.append(
            {
                "identify": revealed.identify(
                    cohort.log, "sharp", labels=size > size.median(), **options
                ).scores,
                "consistency": revealed.consistency(cohort.log, **options).scores,
            }
        )
    for name in rows[0]:
        scores = pd.DataFrame(row[name] for row in rows)
        significant = (scores[["p_value", "p_value_shares"]] <= 0.05).sum()
        means = scores.filter(["auroc", "auroc_shares", "icc", "icc_shares"]).mean().round(3)
        print(f"{name}: p ≤ 0.05 in {significant.to_dict()} of {cohorts}; means {means.to_dict()}")


def diagnoses(data: str) -> None:
    options = {"log": Path(data, "bandit/trials.csv.gz"), "task": "bandit", "model": "routine"}
    result = revealed.identify(label="diagnosis", **options)
    show(result.table.reset_index())
    show(result.held_out.by_class.reset_index())
    show(result.pages.reset_index())
    print(f"{result.events_used:.0%} of the trials were used.")
    stability = revealed.consistency(**options)
    show(stability.table[["icc", "p_value", "matched", "matched_chance"]].reset_index())
    show(stability.reliability.reset_index())


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (speed, classifiers, coverage, drift, amounts, rationality, planners, diagnoses)
    }
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
