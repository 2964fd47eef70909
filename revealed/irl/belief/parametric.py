"""A learner's named parameters for each person, pooled across people (docs/belief.md, "Named parameters")."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.learner_model import LearnerAgent, LearnerModel
from revealed.agents.belief.learners.reversal import Reversal
from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.storable import storable
from revealed.irl.belief.fingerprint import changed_bounds, changed_learner, fingerprint
from revealed.irl.belief.fit import KEPT, BeliefFit, read_for_task
from revealed.irl.belief.information import NARROWED, Information
from revealed.irl.inference import Posterior
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.sequences import Sequences

_MOST_REPLAYS, _FEWEST_REPLAYS, _REPLAYED_EVENTS = 200, 20, 3_000_000
"""Beliefs are averaged over posterior draws: as many as replay this many events, within these bounds."""

_STUCK = 1.5
"""At this R-hat for a parameter's population mean, the chains tell different stories, and it is no finding."""

_STEP = 0.02
"""For differences in the scores. It is wide, because a planner's values have small kinks."""


@storable(without=("contest",), also=(*KEPT, "parameters", "population", "fingerprint"))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParameterFit(BeliefFit):
    """The posterior of a learner's parameters. Estimates are medians, and intervals hold 90%."""

    model: LearnerModel
    posterior: Posterior = field()

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def overview(self) -> pd.DataFrame:
        return self.population

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The table of ``parameters.csv``: ``person, parameter, estimate, lower, upper, identified``.

        A parameter is identified if the comparison supports the model for this person, the whole log's Fisher
        information identifies it, the person's own choices bear on it, and its posterior is narrow.
        """
        posterior, sequences = self.posterior, self.model.sequences(self.log)
        shared = np.array([item.shared for item in self.model.parameters])
        vague = np.array(
            [
                np.hypot(item.width, np.sqrt(2) * item.spread * (not item.shared))
                for item in self.model.parameters
            ]
        )
        own = score_information(self.model, sequences, np.median(posterior.scores(_FEWEST_REPLAYS), axis=0))
        informed = (own.diagonal(axis1=1, axis2=2) * vague**2 > 1) | shared
        supported = self.comparison.supports_people(self.name).reindex(self.log.people, fill_value=False)
        identified = (
            informed & (posterior.score_sd.to_numpy() <= NARROWED * vague) & supported.to_numpy()[:, None]
        )
        identified &= self._told
        return self.long_table().assign(identified=identified.ravel())

    @cached_property
    def population(self) -> pd.DataFrame:
        """The same for the population's median person, with the ``spread`` of people's scores.

        ``reliability`` is the share of the variance between people that the log resolves; NaN for one person.
        """
        table, scores = self.posterior.population, self.posterior.scores(_MOST_REPLAYS)
        narrow = table["score_sd"].to_numpy() <= NARROWED * np.array(
            [item.width for item in self.model.parameters]
        )
        identified = narrow & self._told & self.comparison.supports(self.name)
        between = scores.var(axis=1).mean(axis=0)
        reliability = scores.mean(axis=0).var(axis=0) / np.where(between > 1e-12, between, np.nan)
        columns = table[["parameter", "estimate", "lower", "upper"]]
        return columns.assign(identified=identified, spread=table["spread"], reliability=reliability)

    @property
    def _told(self) -> BoolArray:
        """Whether the Fisher information identifies each parameter, and the chains roughly agree about it."""
        stuck = self.posterior.population["r_hat"].to_numpy() > _STUCK
        return np.asarray(self.information.parameters["identified"].to_numpy() & ~stuck)

    def probabilities(self, log: BeliefLog) -> FloatArray:
        return self.posterior.probabilities(read_for_task(log, self.rules.task))

    def infer(self, log: BeliefLog) -> pd.DataFrame:
        """Return the learner's belief at each choice, or else its values. Someone new gets the population's."""
        return self._beliefs(log, self.replay(log)[1])

    @cached_property
    def beliefs(self) -> pd.DataFrame:
        return self._beliefs(self.log, self._replayed[1])

    def agent(self, people: int | None = None, seed: int | np.random.Generator = 0) -> LearnerAgent:
        if people is None:
            return LearnerAgent(self.model, self.estimates)
        values = self.model.values(self.posterior.new_people(people, np.random.default_rng(seed)))
        return LearnerAgent(self.model, pd.DataFrame(values, columns=self.model.names))

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"population": self.population}

    def tables(self) -> dict[str, Any]:
        return {"parameters.csv": self.parameters} | super().tables()

    @cached_property
    def fingerprint(self) -> dict[str, Any] | None:
        """What the learner does in some invented sessions. A fit of release 0.2.0 has none."""
        return fingerprint(self.model, self.posterior)

    def check_code(self) -> None:
        model, posterior = self.model, self.posterior
        if (held := posterior.states.shape[1]) != model.memory_size:
            change: str | None = f"it held {held} numbers between trials, and now holds {model.memory_size}"
        elif self.fingerprint:
            change = changed_learner(model, self.fingerprint)
        else:
            change = changed_bounds(model, posterior, self.population)
        if change:
            raise ValueError(
                f"This is a fit of {self.name}, but not of that learner as it now is: {change}. Give the learner that "
                "was fitted, or fit the log again."
            )

    def _analyse(self) -> Information:
        """Give everyone the median person's scores, so that the ridges show as they do for one person.

        One score may move several values (``Learner.tidy``), so the matrix is restated for each value by itself.
        """
        model, typical = self.model, np.median(self.posterior.typical_scores, axis=0).astype(float)
        everyone = np.tile(typical, (len(self.log.people), 1))
        matrix = score_information(model, model.sequences(self.log), everyone).sum(axis=0)
        moved = model.values(typical + 1e-6 * np.eye(len(typical))) - model.values(typical)
        slopes = [
            item.slope(item.score(value))
            for item, value in zip(model.parameters, model.values(typical), strict=True)
        ]
        back = np.linalg.pinv(moved / 1e-6 / np.array(slopes))
        return Information.of(
            back @ matrix @ back.T, model.names, np.array([item.width for item in model.parameters])
        )

    def replay(self, log: BeliefLog) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return the posterior means of p(action) and of the learner's quantities, with ``belief_sd``.

        Each session is played by itself, since a label may give a person's sessions different parameters.
        """
        model, posterior, sessions = self.model, self.posterior, len(log.lengths)
        sequences = model.sequences(log).regroup(np.arange(sessions), sessions)
        known = self.outline.people.get_indexer(log.people)[log.session_person]
        levels, level = np.unique(posterior.hierarchy.session_levels(log), return_inverse=True)
        count = int(np.clip(_REPLAYED_EVENTS // len(log), _FEWEST_REPLAYS, _MOST_REPLAYS))
        draws = np.stack([posterior.scores(count, each) for each in levels], axis=1)
        strangers, codes = posterior.new_people(count, np.random.default_rng(0)), self.codes(log)
        chances, means = np.zeros((len(log), self.rules.actions)), dict[str, FloatArray]()
        for scores, stranger in zip(draws, strangers, strict=True):
            values = model.values(np.where(known[:, None] < 0, stranger, scores[level, known]))
            own, columns = model.trace(sequences, values, codes)
            if "belief" in columns:
                columns["belief_sd"] = columns["belief"] ** 2
            chances += own / len(draws)
            means = {name: means.get(name, 0) + column / len(draws) for name, column in columns.items()}
        if "belief" in means:
            means["belief_sd"] = np.sqrt(np.maximum(means["belief_sd"] - means["belief"] ** 2, 0)).round(6)
        return chances, means

    def _beliefs(self, log: BeliefLog, columns: dict[str, FloatArray]) -> pd.DataFrame:
        held = [name for name in columns if name not in ("prediction_error", "surprise")]
        names = [name for name in held if name.startswith(("belief", "state_"))] or held
        codes, beliefs = self.codes(log), {name: columns[name].astype(np.float32) for name in names}
        if isinstance(self.model.learner, Reversal):
            better = np.array([1 - beliefs["belief"], beliefs["belief"]])
            beliefs |= {f"belief_{code}": column for code, column in zip(codes.actions, better, strict=True)}
            chosen = better[log.actions, np.arange(len(log))]
            beliefs["belief_in_choice"] = np.where(log.actions == MISSED, np.nan, chosen)
        return codes.by_trial(log, beliefs)


def score_information(model: LearnerModel, sequences: Sequences, scores: FloatArray) -> FloatArray:
    """Return each person's Fisher information about their scores, indexed [person, parameter, parameter].

    It is 4 Σ ∇√p ∇√pᵀ over the actions on offer in every trial played, by central differences.
    """
    size, matrices = scores.shape[1], []
    shifts = _STEP * np.concatenate([np.eye(size), -np.eye(size)])[:, None]
    for people in sequences.batches(20_000):
        part = sequences.take(people)
        roots = (
            np.sqrt(model.probabilities(part, scores[people] + shifts)) * (part["choice"] != MISSED)[:, None]
        )
        slopes = np.nan_to_num(roots[:size] - roots[size:]) / _STEP
        matrices += [
            np.einsum("pta,qta->pq", own, own) for own in np.split(slopes, part.bounds[1:-1], axis=1)
        ]
    return np.array(matrices)
