"""Planted slopes and interactions, a null with a confound, and a covariate with a value for everyone.

Run as ``python -m benchmarks.covariates TASK [REPEATS] [SEED]``, or with ``large PEOPLE`` (docs/results/covariates.md).
"""

import resource
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import revealed
from revealed.agents.model import Weight
from revealed.agents.shopping import shoppers
from revealed.agents.shopping.browsing import browse
from revealed.envs.shopping.browsing import example_site
from revealed.irl.inference import sample_posterior
from revealed.report.populations import population_report

PEOPLE, PAGES = 60, tuple("abcd")
SLOPE, INTERACTION = 0.04, 1.2
"""On the first unconstrained parameter, in standard deviations between people: for a year, and for b under the drug."""


class Coins(revealed.Model):
    """Four coins that are tossed in turn, each with log odds of its own."""

    parameters = tuple(revealed.Parameter(name, 0.0) for name in PAGES)

    def sequences(self, log):
        return revealed.Sequences.of(log, choice=log.actions, coin=log.table["step"].to_numpy() % 4)

    def probabilities(self, sequences, positions):
        heads = expit(positions[:, sequences.event_person, sequences["coin"]])
        return np.stack([1 - heads, heads], axis=2)

    def likelihood(self, sequences):
        cell = 4 * sequences.event_person + sequences["coin"]
        heads, tosses = (
            np.bincount(cell, w, 4 * len(sequences)).reshape(-1, 4) for w in (sequences["choice"], None)
        )
        return lambda x: ((heads * x - tosses * np.logaddexp(0, x)).sum(axis=2), heads - tosses * expit(x))


class World:
    """People's unconstrained parameters lie about ``centre``. ``play`` takes values [row, parameter] as people."""

    centre, spread = np.zeros(4), 0.5

    def draw(self, location, rng):
        return rng.normal(location, self.spread)

    def values(self, positions):
        return positions

    def play(self, values, rng):
        tosses = (rng.random((len(values), 120)) < expit(np.tile(values, 30))).astype(int).ravel()
        return revealed.BeliefLog.from_arrays(
            tosses, 0 * tosses, np.full(len(values), 120), np.arange(len(values))
        )

    def fit(self, log, by):
        return sample_posterior(Coins(), log, by=by)


class Belief(World):
    """Delta-rule learners, with a learning rate, rationality and stickiness, on a bandit that reverses."""

    centre = np.array([-0.6, 1.4, 0.0])

    def values(self, positions):
        rate, rationality, stickiness = np.moveaxis(positions, -1, 0)
        return np.stack([expit(rate), np.exp(rationality), stickiness], axis=-1)

    def play(self, values, rng):
        (rate, rationality, stickiness), rows = values.T, np.arange(len(values))
        worth, last, better, trials = np.full((len(rows), 2), 0.5), 0, rng.integers(2, size=len(rows)), []
        for _ in range(120):
            action = (rng.random(len(rows)) < expit(rationality * (worth @ [-1, 1]) + stickiness * last)) * 1
            pay = (rng.random(len(rows)) < np.where(action == better, 0.8, 0.2)) * 1
            worth[rows, action] += rate * (pay - worth[rows, action])
            last, better = 2 * action - 1, better ^ (rng.random(len(rows)) < 0.05)
            trials.append((action, pay))
        actions, pays = np.transpose(trials, (1, 2, 0)).reshape(2, -1)
        return revealed.BeliefLog.from_arrays(actions, pays, np.full(len(rows), 120), rows)

    def fit(self, log, by):
        return revealed.fit_belief(log, task="reversal", model="rescorla-wagner", rivals="none", by=by)


class Satiation(World):
    centre, spread, weight = np.full(4, 8.0), 2.0, Weight("page")
    task = revealed.ShoppingTask(pages=PAGES, max_views=10, steps=20)

    def draw(self, location, rng):
        return self.weight.score(rng.gamma(self.weight.value(location)))

    def values(self, positions):
        return (gammas := self.weight.value(positions)) / gammas.sum(axis=-1, keepdims=True)

    def play(self, values, rng):
        lengths, weights = np.full(3 * len(values), 20), values.repeat(3, axis=0)
        clicks = shoppers.play(
            self.task, shoppers.softmax, weights, lengths, rng, rationality=0 * lengths + 3.0
        )
        return revealed.ShoppingLog.from_arrays(PAGES, clicks, lengths, np.arange(len(values)).repeat(3))

    def fit(self, log, by):
        return revealed.fit_shopping(log, reward="satiation", model="softmax", max_views=10, by=by)


class Browsing(World):
    def values(self, positions):
        return softmax(positions, axis=-1)

    def play(self, values, rng):
        site, lengths = replace(example_site(PAGES, 20, rng), leave={}), np.full(3 * len(values), 20)
        clicks, *_ = browse(site, values.repeat(3, axis=0), lengths, rng)
        return revealed.ShoppingLog.from_arrays(PAGES, clicks, lengths, np.arange(len(values)).repeat(3))

    def fit(self, log, by):
        return revealed.fit_shopping(log, reward="browsing", by=by)


class Planning(World):
    """Soft-optimal planners in a generated shop."""

    def __init__(self):
        self.task = revealed.simulate_planning(pages=12, people=2).task
        self.centre = np.zeros(len(self.task.terms))

    def play(self, values, rng):
        reward, seed = pd.DataFrame(values, columns=self.task.terms), int(rng.integers(2**31))
        options = {"people": len(values), "sessions": 6, "steps": 20}
        return revealed.simulate_planning(task=self.task, reward=reward, seed=seed, **options).log

    def fit(self, log, by):
        return revealed.fit_planning(log, self.task, discount=0.8, by=by)


def study(world, rng, interaction):
    """Return a log with a drug within people, and the truth. Group b is 10 years older, and otherwise like a."""
    group, drug = np.arange(PEOPLE)[:, None] % 2, np.arange(2 if interaction else 1)
    age = rng.normal(35 + 10 * group, 10).round()

    def shift(age, both):
        first = world.spread * (SLOPE * (age - 40) + interaction * both)
        return np.multiply.outer(first, np.eye(len(world.centre))[0])

    positions = world.draw(world.centre + shift(age, group / 2), rng)
    responses = rng.normal(0, world.spread / 2, positions.shape) * bool(interaction)
    positions = positions + shift(40, group * (drug - 0.5)) + responses * (drug[:, None] - 0.5)
    log = world.play(world.values(positions).reshape(-1, len(world.centre)), rng)
    person, on = np.divmod(log.table["person"].cat.codes.to_numpy(int), len(drug))
    labels = {"age": age[person, 0], "group": group[person, 0], "drug": on}
    sessions = pd.Categorical(on.astype(str) + log.table["session"].astype(str))
    table = log.table.assign(person=pd.Categorical(person.astype(str)), session=sessions, **labels)
    table["person"] = table["person"].cat.reorder_categories(table["person"].unique().tolist())

    def typical(years, both):
        return world.values(world.centre + shift(age.mean() + years, both))

    truth = {"age": typical(0.5, 0.25) - typical(-0.5, 0.25), "group:drug": typical(0, 1) - typical(0, 0)}
    return replace(log, table=table), truth


def repeat(world, rng):
    log, truth = study(world, rng, INTERACTION)
    planted, found = world.fit(log, "age + group*drug"), {}
    for label, true in truth.items():
        effects = planted.effects.query("label == @label")[: len(true)]
        held, first = (effects["lower"] <= true) & (true <= effects["upper"]), effects.iloc[0]
        found[f"{label}: the planted one holds"] = held.iloc[0]
        found[f"{label}: all parameters hold"] = held.mean()
        found[f"{label}: estimate over truth"] = first["estimate"] / true[0]
        found[f"{label}: is clear"] = first["simultaneous_lower"] > 0
    null = world.fit(study(world, rng, 0)[0], "group + age")
    group = null.effects.query("label == 'group'")
    out = (group["lower"] > 0) | (group["upper"] < 0)
    found["null: the confounded interval leaves out 0"] = out.iloc[0]
    found["null: the group's intervals leave out 0"] = out.mean()
    found["null: any of them does"] = out.any()
    found["null: the report opens with the group"] = " in group " in population_report(null).support
    return found | {"converged": (planted.converged + null.converged) / 2}


def noise(rng):
    """Nothing has an effect."""
    log = World().play(rng.normal(0, 0.5, (PEOPLE, 4)), rng)
    group = np.arange(PEOPLE) % 2
    labels = {"group": group.repeat(120), "age": rng.normal(35 + 10 * group, 10).round().repeat(120)}
    fit = World().fit(replace(log, table=log.table.assign(**labels)), "group + age")
    out = (fit.effects["lower"] > 0) | (fit.effects["upper"] < 0)
    headline = "none is clear" not in population_report(fit).support
    return {"intervals leave out 0": out.mean(), "any does": out.any(), "the report has an effect": headline}


def large(people, rng):
    """Shoppers with three clicks and an income of their own, read from a table."""
    income = rng.normal(50_000, 10_000, people)
    chances = softmax(np.outer(income / 50_000 - 1, [1, 0, 0]) + rng.normal(0, 0.5, (people, 3)), axis=1)
    pages = (rng.random((people, 3, 1)) > chances.cumsum(axis=1)[:, None, :2]).sum(axis=2).ravel()
    labels = {"income": income.repeat(3), "side": np.arange(people).repeat(3) % 2}
    table = pd.DataFrame(
        {"person": np.arange(people).repeat(3), "page": np.array(list("abc"))[pages], **labels}
    )
    log = revealed.read_shopping_log(table)
    for reward in "satiation", "browsing":
        for by in "side", "income":
            start = time.process_time()
            fit = revealed.fit_shopping(log, reward=reward, by=by, brief=True)
            seconds, peak = (
                time.process_time() - start,
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
            )
            print(
                f"{reward} by {by}: {seconds:.0f} s, {peak:.1f} GB so far, {fit.effects['estimate'][0]:.2g}"
            )


if __name__ == "__main__":
    name, count, seed = [*sys.argv[1:], *["coins", 10, 0][len(sys.argv) - 1 :]]
    generator = np.random.default_rng(int(seed))
    if name == "large":
        sys.exit(large(int(count), generator))
    worlds = {
        "coins": World,
        "belief": Belief,
        "satiation": Satiation,
        "browsing": Browsing,
        "planning": Planning,
    }
    runs = [
        noise(rng) if name == "noise" else repeat(worlds[name](), rng) for rng in generator.spawn(int(count))
    ]
    print(pd.DataFrame(runs).astype(float).mean().round(3).to_string())
