"""The browsing fit on people who are not all alike: a minority, labels with and without an effect, and segments.

Run as ``python -m benchmarks.browsing_population [REPEATS]`` (docs/results/browsing.md).
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import revealed
from revealed.agents.shopping.browsing import browse
from revealed.envs.shopping.browsing import example_site

PAGES, USUAL = tuple("abcdef"), np.array([16.0, 10, 6, 4, 2, 1])


def log_of(weights, person, clicks, rng, label=0):
    """Sessions with these ``weights`` [session, page], each with its ``label``."""
    site = replace(example_site(PAGES, clicks, rng), leave={})
    log = revealed.ShoppingLog.from_arrays(
        PAGES, *browse(site, weights, np.full(len(weights), clicks), rng)[:2], person
    )
    return revealed.ShoppingLog(
        log.table.assign(label=np.broadcast_to(label, len(weights)).repeat(clicks).astype(str))
    )


def minority(rng):
    odd = np.arange(100) < 12
    weights = np.array([rng.dirichlet(USUAL[::-1] if each else USUAL) for each in odd])
    log = log_of(weights.repeat(4, axis=0), np.arange(100).repeat(4), 20, rng)
    fit = revealed.fit_shopping(log, reward="browsing")
    held = ((fit.lower <= weights) & (weights <= fit.upper)).mean(axis=1)
    found, alone = (
        revealed.fit_shopping(each, reward="browsing", segments="auto")
        for each in (log, log.select_people(~odd))
    )
    segment = found.segments["chance"].to_numpy().reshape(100, -1).argmax(axis=1)
    return {
        "intervals hold, for the 12 of opposite tastes": held[odd].mean(),
        "intervals hold, for the other 88": held[~odd].mean(),
        "auto segments: adjusted Rand index": adjusted_rand_score(odd, segment),
        "auto segments says one, for the 88 alone": float(alone.segments["segment"].max() == 1),
    }


def labels(rng):
    def holds(log, truth=0.0):
        effects = revealed.fit_shopping(log, reward="browsing", by="label").effects
        return ((effects["lower"] <= truth) & (truth <= effects["upper"])).mean()

    person = np.arange(120).repeat(np.tile([1, 5], 60))
    confounded = log_of(rng.dirichlet(np.full(6, 2.0), 120)[person], person, 8, rng, person % 2)
    condition, weights = np.tile([0, 1], 100), rng.dirichlet(np.full(6, 6.0), 50).repeat(4, axis=0)
    weights[:, 0] *= np.exp(condition * rng.normal(0.5, 0.4, 50).repeat(4))
    varied = log_of(weights / weights.sum(axis=1, keepdims=True), np.arange(50).repeat(4), 15, rng, condition)
    typical = np.exp(0.5 * np.eye(6)[0])
    return {
        "effects hold 0, where one group has five times the sessions": holds(confounded),
        "effects hold the truth, where people respond differently": holds(
            varied, typical / typical.sum() - 1 / 6
        ),
    }


if __name__ == "__main__":
    generators = np.random.default_rng(0).spawn(int(sys.argv[1]) if sys.argv[1:] else 12)
    print(pd.DataFrame([minority(rng) | labels(rng) for rng in generators]).mean().round(2).to_string())
