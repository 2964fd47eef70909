"""Draw a population from the prior, simulate it and fit it: the truth's rank among the draws must be uniform."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from revealed.agents.population_model import PopulationModel
from revealed.agents.shopping import choice
from revealed.agents.shopping.maxent import SoftOptimal
from revealed.agents.shopping.satiation import Satiation
from revealed.core.options import takes
from revealed.envs.shopping.task import page_names
from revealed.experiments.calibration.settings import ValidationSettings
from revealed.irl.inference import sample_posterior
from revealed.logs.events import ShoppingLog


@dataclass(frozen=True)
class Calibration:
    scores: dict[str, float]
    """Ranks from 0 to 1 of single quantities, and how many of all the ranks lie in the central 90% and 50%."""


@takes(ValidationSettings)
def validate_calibration(**options: Any) -> Calibration:
    """Run one repeat of simulation-based calibration."""
    settings = ValidationSettings(**options)
    people, sessions, steps, pages, seed = (
        settings.people,
        settings.sessions,
        settings.steps,
        settings.pages,
        settings.seed,
    )
    rng = np.random.default_rng([seed, 1])
    names = page_names(pages)
    lengths = np.full(people * sessions, steps)
    model = Satiation(names) if settings.method == "bayes" else SoftOptimal(names, None, lengths)
    population = PopulationModel(model.parameters)
    vector, outlier = population.draw_prior(1, rng), rng.random((1, people)) < population.outlier_share
    scores = population.draw(vector, outlier.astype(np.int64), rng)

    clicks, owners = np.zeros((len(lengths), steps), dtype=np.int64), np.arange(people).repeat(sessions)
    for step in range(steps):
        so_far = model.sequences(ShoppingLog.from_arrays(names, clicks.ravel(), lengths, owners))
        clicks[:, step] = choice.draw(model.probabilities(so_far, scores)[0, step::steps], rng)
    log = ShoppingLog.from_arrays(names, clicks.ravel(), lengths, owners)
    posterior = sample_posterior(model, log, max_iterations=settings.draws, seed=seed)

    shared = (posterior.draws.vector < vector).mean(axis=(0, 1))
    own = (model.values(posterior.scores()) < model.values(scores)).mean(axis=0)[:, : population.personal]
    labels = ["rationality", "rationality_spread", *model.names[population.personal :]]
    ranks = {
        "concentration": shared[0],
        **dict(zip(labels, shared[pages:], strict=True)),
        "weight": own[0, 0],
    }
    found = {f"rank_{name}": float(rank) for name, rank in ranks.items()} | {
        "converged": float(posterior.convergence.converged)
    }
    for prefix, each in {"": own, "population_": shared}.items():
        found[f"{prefix}coverage"] = float((np.abs(each - 0.5) <= 0.45).mean())
        found[f"{prefix}half_coverage"] = float((np.abs(each - 0.5) <= 0.25).mean())
    return Calibration(found)
