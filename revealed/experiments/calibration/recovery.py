"""Draw a population from the prior, simulate it and fit it: the truth's rank among the draws must be uniform."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from revealed.agents.acting import choose_again
from revealed.agents.population_model import PopulationModel
from revealed.core.options import takes
from revealed.envs.shopping.task import page_names
from revealed.experiments.calibration.settings import ValidationSettings
from revealed.irl.inference import sample_posterior
from revealed.irl.shopping.choice_rule import rule_model
from revealed.logs.events import ShoppingLog


@dataclass(frozen=True)
class Calibration:
    scores: dict[str, float]
    """Ranks from 0 to 1 of single quantities, and how many of all the ranks lie in the central 90% and 50%."""


@takes(ValidationSettings)
def validate_calibration(**options: Any) -> Calibration:
    """Run one repeat of simulation-based calibration."""
    settings = ValidationSettings(**options)
    people, pages, rng = settings.people, settings.pages, np.random.default_rng([settings.seed, 1])
    owners = np.arange(people).repeat(settings.sessions)
    lengths = np.full_like(owners, settings.steps)
    design = ShoppingLog.from_arrays(page_names(pages), np.zeros(lengths.sum(), int), lengths, owners)
    model = rule_model("softmax" if settings.method == "bayes" else "soft-optimal", design, None)
    population = PopulationModel(model.parameters)
    vector, outlier = population.draw_prior(1, rng), rng.random((1, people)) < population.outlier_share
    scores = population.draw(vector, outlier.astype(np.int64), rng)
    clicks = choose_again(model, scores[0], model.sequences(design), rng)
    posterior = sample_posterior(
        model, design, choices=clicks, max_iterations=settings.draws, seed=settings.seed
    )

    shared = (posterior.draws.vector < vector).mean(axis=(0, 1))
    own = (model.values(posterior.scores()) < model.values(scores)).mean(axis=0)[:, : population.personal]
    labels = ["concentration", "rationality", "rationality_spread", "lapse", "max_views", "weight"]
    ranks = zip(labels, [shared[0], *shared[pages:], own[0, 0]], strict=True)
    found = {f"rank_{name}": float(rank) for name, rank in ranks} | {
        "converged": float(posterior.convergence.converged)
    }
    for prefix, each in {"": own, "population_": shared}.items():
        found[f"{prefix}coverage"] = float((np.abs(each - 0.5) <= 0.45).mean())
        found[f"{prefix}half_coverage"] = float((np.abs(each - 0.5) <= 0.25).mean())
    return Calibration(found)
