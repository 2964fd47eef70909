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
from revealed.logs.events import MISSED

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
    pay = rules.payout[observations]
    if rules.task is None and not rules.binary:
        pay = rules.middle + (pay - rules.middle) * np.abs(rng.standard_t(2, len(pay))).clip(0, 20)
    positions = rng.normal(model.centre, model.widths, (_PLAYERS, len(model.centre)))
    positions[1::2] = posterior.new_people(_PLAYERS // 2, rng)
    probe = {"actions": actions, "observations": observations, "lengths": lengths, "pay": pay}
    parameters, behaviour = list(map(asdict, model.parameters)), _behaviour(model, probe, positions)
    return {"parameters": parameters, "probe": probe, "positions": positions, "behaviour": behaviour}


def changed_learner(
    model: LearnerModel, posterior: Posterior, stored: Mapping[str, Any] | None, population: pd.DataFrame
) -> str | None:
    """Say how ``model`` differs from its ``stored`` fingerprint, if it does.

    A fit with none has still saved its ``population``, which its draws no longer give if a bound has changed.
    """
    held, holds = posterior.states.shape[1], model.layout.size
    if held % (holds + 1) if model.apart else held != holds:
        return f"it held {held} numbers between trials, and now holds {holds}"
    if stored:
        if change := changed_parameter(model.parameters, stored["parameters"]):
            return change
        behaviour = _behaviour(model, stored["probe"], stored["positions"])
        same = np.allclose(behaviour, stored["behaviour"], _TOLERANCE / 100, _TOLERANCE, equal_nan=True)
        return (
            None
            if same
            else "its code, or a function or constant that it uses, was edited, and it now acts otherwise"
        )
    for item, spread in zip(model.parameters, population["spread"], strict=True):
        if item.shared != np.isnan(spread):
            return f"{item.name} is {'now' if item.shared else 'no longer'} shared"
    columns = ["estimate", "lower", "upper"]
    kept = np.isclose(posterior.population[columns], population[columns], 1e-5, 1e-9).all(axis=1)
    return None if kept.all() else f"the bounds of {model.names[kept.argmin()]} have changed"


def _behaviour(model: LearnerModel, probe: Mapping[str, Any], positions: FloatArray) -> FloatArray:
    """Return each session's loss and then the memory that it leaves, indexed [session, number]."""
    sequences = model.sequences(model.rules.invented(**probe))
    losses = surprises(model.probabilities(sequences, positions[None])[0], sequences["choice"])
    return np.column_stack(
        [np.add.reduceat(losses, sequences.offsets[:-1]), model.final_states(sequences, positions)]
    )
