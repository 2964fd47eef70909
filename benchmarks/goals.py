"""What-if intervals on simulated sites, whose true answers are known.

Run as ``python -m benchmarks.goals [SITES]`` (docs/results/browsing.md). Each site takes a few seconds.
"""

import sys

import numpy as np
import pandas as pd

import revealed
from revealed.envs.shopping.browsing import example_site
from revealed.experiments.goals.changes import Change
from revealed.experiments.goals.forecast import ALL_PAGES, CONVERSIONS, forecast, forecast_small
from revealed.experiments.goals.simulator import Simulator

PAGES = ("home", "list", "product", "cart", "thanks")
DESIGNS = {
    "100 × 4 × 10": ({"people": 100, "sessions": 4}, 10),
    "2,000 × 1 × 4": ({"people": 2000, "sessions": 1}, 4),
    "200 × 3 × 6, tastes drift": ({"people": 200, "sessions": 3, "drift": 0.5}, 6),
}
"""People × sessions × mean clicks. The estimator does not assume the last."""
CONCENTRATIONS = (0.7, 2.0, 8.0)
"""Of the people's Dirichlet preferences, from far more varied than the estimator's prior expects to far less."""


def answers(simulator: Simulator, large: Change, small: list[Change]) -> list[pd.DataFrame]:
    return [forecast(simulator, large), *forecast_small(simulator, small).tables]


def one_site(design: dict, steps: int, seed: int) -> pd.DataFrame:
    """Fit a site's log, and set the answers to one large change and six small ones beside the true ones."""
    rng, concentration = np.random.default_rng([seed, steps]), CONCENTRATIONS[seed % 3]
    site, population = (
        example_site(PAGES, steps, rng),
        revealed.Population(**design, concentration=concentration),
    )
    site = site.plus(revealed.BrowsingReward(pages=PAGES, page=[0, 0, 0, 0, -2.0]))
    log = revealed.simulate_cohort(revealed.ShoppingTask(PAGES), population, seed=seed, site=site).log
    twin = revealed.make_twin(revealed.fit_shopping(log, reward="browsing", seed=seed).with_goal("thanks"))

    def tastes(people: int, rng: np.random.Generator) -> np.ndarray:
        return rng.dirichlet(np.full(len(PAGES), concentration), people)

    def question(factors: list[float], link: bool) -> Change:
        source, page = rng.choice(PAGES, 2, replace=False)
        return Change(page, rng.choice(factors), source if link else None)

    large, small = question([0.3, 3], seed % 2), [question([0.8, 1.01, 1.25], link) for link in (0, 1) * 3]
    truth = Simulator(site, tastes, log.lengths, twin.simulator().goal, rarest=steps / 100)
    rows = []
    for change, answer, true in zip(
        [large, *small],
        answers(twin.simulator(seed), large, small),
        answers(truth, large, small),
        strict=True,
    ):
        what = {change.page: "the changed page", ALL_PAGES: "all pages", CONVERSIONS: "conversions"}
        kinds = [what.get(row, "other pages") for row in answer.index]
        rows.append(answer.assign(true=true["change"], what=kinds, factor=change.factor, site=seed))
    return pd.concat(rows).query("standard_error > 1e-12")


def main(sites: int) -> None:
    for name, (design, steps) in DESIGNS.items():
        found = pd.concat([one_site(design, steps, seed) for seed in range(sites)])
        found["held"] = found["true"].between(found["lower"], found["upper"])
        by_site, by_kind = (found.groupby(key)["held"].mean() for key in ("site", "what"))
        error = (found["change"] - found["true"]).abs().sum() / found["true"].abs().sum()
        slight = found.query("factor == 1.01 and what == 'the changed page'")
        print(
            f"{name}: intervals hold {by_site.mean():.1%} ± {by_site.sem():.1%} ({by_kind.round(2).to_dict()}); "
            f"error {error:.2f}; a factor of 1.01 has the true sign in "
            f"{(slight['change'] * slight['true'] > 0).sum()} of {len(slight)}",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 24)
