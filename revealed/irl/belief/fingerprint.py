"""Telling whether a learner is still the one that a saved fit was made with (docs/own-model.md, "Saved fits").

The test is of behaviour, so comments, layout and the version of Python do not count, and helpers and constants do.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.model import changed_parameter
from revealed.core.arrays import FloatArray
from revealed.irl.baselines import surprises
from revealed.irl.inference import Posterior
from revealed.logs.events import MISSED, BeliefLog

_PLAYERS, _STEPS, _MOST_STEPS = 16, 150, 5_000
_TOLERANCE = 1e-6


def fingerprint(model: LearnerModel, posterior: Posterior) -> dict[str, Any]:
    """Return the learner's parameters, some invented sessions, and what it does in them.

    Half of the players are from the fitted population, and half from the prior. They range from restless to stuck
    on one action, and from never paid to always. One session is as long as the log's longest.
    """
    rng, rules = np.random.default_rng(0), model.rules
    lengths = np.append(np.full(_PLAYERS - 1, _STEPS), min(posterior.outline.lengths.max(), _MOST_STEPS))
    staying, luck = rng.beta(0.5, 0.5, (2, _PLAYERS)).repeat(lengths, axis=1)
    runs = np.cumsum(rng.random(len(luck)) > staying)
    actions = rng.integers(rules.actions, size=runs[-1] + 1)[runs]
    actions[rng.random(len(luck)) < 0.05] = MISSED
    observations = rng.binomial(rules.observations - 1, luck)
    pay = rules.pay(observations)
    if rules.task is None and not rules.binary:
        pay = rules.middle + (pay - rules.middle) * np.abs(rng.standard_t(2, len(pay))).clip(0, 20)
    scores = rng.normal(
        model.centre, [item.width for item in model.parameters], (_PLAYERS, len(model.centre))
    )
    scores[1::2] = posterior.new_people(_PLAYERS // 2, rng)
    probe = {"actions": actions, "observations": observations, "lengths": lengths, "pay": pay}
    return {
        "parameters": [asdict(item) for item in model.parameters],
        "probe": probe,
        "scores": scores,
        "behaviour": _behaviour(model, probe, scores),
    }


def changed_bounds(model: LearnerModel, posterior: Posterior, population: pd.DataFrame) -> str | None:
    """Name a parameter whose draws no longer give the ``population`` that was stored. Every release has saved that."""
    for item, spread in zip(model.parameters, population["spread"], strict=True):
        if item.shared != np.isnan(spread):
            return f"{item.name} is {'now' if item.shared else 'no longer'} shared"
    columns = ["estimate", "lower", "upper"]
    same = np.isclose(posterior.population[columns], population[columns], rtol=1e-5, atol=1e-9).all(axis=1)
    return None if same.all() else f"the bounds of {model.names[same.argmin()]} have changed"


def changed_learner(model: LearnerModel, stored: Mapping[str, Any]) -> str | None:
    """Say how ``model`` differs from its ``fingerprint``, if it does."""
    if change := changed_parameter(model.parameters, stored["parameters"]):
        return change
    behaviour = _behaviour(model, stored["probe"], stored["scores"])
    if np.allclose(behaviour, stored["behaviour"], _TOLERANCE / 100, _TOLERANCE, equal_nan=True):
        return None
    return "its code, or a function or constant that it uses, was edited, and it now acts otherwise"


def _behaviour(model: LearnerModel, probe: Mapping[str, Any], scores: FloatArray) -> FloatArray:
    """Return each session's loss and then the memory that it leaves, indexed [session, number]."""
    log = BeliefLog.from_arrays(session_person=np.arange(len(scores)), **probe)
    sequences = model.sequences(log)
    losses = surprises(model.probabilities(sequences, scores[None])[0], log.actions)
    return np.column_stack([np.add.reduceat(losses, log.offsets[:-1]), model.final_states(sequences, scores)])
