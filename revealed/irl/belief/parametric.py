"""A learner's named parameters for each person, pooled across people (docs/belief.md, "Named parameters")."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.catalogue import saved_model
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners.reversal import Reversal
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.fingerprint import changed_learner, fingerprint
from revealed.irl.belief.fisher import position_information
from revealed.irl.belief.fit import KEPT, UNSAVED, BeliefFit, Replay
from revealed.irl.belief.information import NARROWED, Information
from revealed.irl.inference import Posterior
from revealed.logs.continuation import check_session_order
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.sequences import Sequences, matching_sessions
from revealed.logs.spelling import code

_MOST_REPLAYS, _FEWEST_REPLAYS, _REPLAYED_EVENTS = 200, 20, 3_000_000
"""Beliefs are averaged over posterior draws: as many as replay this many events, within these bounds."""

_STUCK = 1.5
"""At this R-hat for a parameter's population mean, the chains tell different stories, and it is no finding."""


@storable(without=UNSAVED, also=(*KEPT, "parameters", "population", "fingerprint"))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParameterFit(BeliefFit):
    """The posterior of a learner's parameters. Estimates are medians."""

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
        model, medians = self.model, np.median(self.posterior.scores(_FEWEST_REPLAYS), axis=0)
        spreads = np.array([0 if item.shared else item.spread for item in model.parameters])
        vague = np.sqrt(model.widths**2 + 2 * spreads**2)
        own = position_information(model, self.sequences(self.log), medians).diagonal(axis1=1, axis2=2)
        narrow = self.posterior.score_sd.to_numpy() <= NARROWED * vague
        informed = narrow & ((own * vague**2 > 1) | (spreads == 0))
        supported = self.comparison.supports_people(self.name).reindex(self.people_ids, fill_value=False)
        return self.long_table().assign(identified=(informed & np.outer(supported, self._told)).ravel())

    @cached_property
    def population(self) -> pd.DataFrame:
        """The same for the population's median person, with the ``spread`` of people's unconstrained parameters.

        ``reliability`` is the share of the variance between people that the log resolves; NaN for one person.
        """
        table, positions = self.posterior.population, self.posterior.scores(_MOST_REPLAYS)
        narrow = table["score_sd"] <= NARROWED * self.model.widths
        between = positions.var(axis=1).mean(axis=0)
        return table[["parameter", "estimate", "lower", "upper"]].assign(
            identified=narrow & self._told & self.comparison.supports(self.name),
            spread=table["spread"],
            reliability=positions.mean(axis=0).var(axis=0) / np.where(between > 1e-12, between, np.nan),
            prior_sensitivity=table["prior_sensitivity"],
        )

    @property
    def _told(self) -> pd.Series:
        """Whether the Fisher information identifies each parameter, and the chains roughly agree about it."""
        return (
            ~(self.posterior.population["r_hat"] > _STUCK)
            & self.information.parameters["identified"].to_numpy()
        )

    @cached_property
    def information(self) -> Information:
        """Everyone is given the median person's position, so that the ridges show as they do for one person.

        One coordinate may move several values (``Learner.tidy``), so the matrix is restated for each value by itself.
        """
        model, typical = self.model, np.median(self.posterior.typical_scores, axis=0).astype(float)
        everyone = np.tile(typical, (len(self.people_ids), 1))
        matrix = position_information(model, self.sequences(self.log), everyone).sum(axis=0)
        values = model.values(typical)
        slopes = [item.slope(item.score(value)) for item, value in zip(model.parameters, values, strict=True)]
        back = np.linalg.pinv(
            (model.values(typical + 1e-6 * np.eye(len(typical))) - values) / 1e-6 / np.array(slopes)
        )
        return Information.of(back @ matrix @ back.T, model.names, model.widths)

    @cached_property
    def fingerprint(self) -> dict[str, Any] | None:
        """What the learner does in some invented sessions. A fit of release 0.2.0 has none."""
        return fingerprint(self.model, self.posterior)

    def check_code(self) -> None:
        if change := changed_learner(self.model, self.posterior, self.fingerprint, self.population):
            raise ValueError(
                f"This is a fit of {self.name}, but not of that learner as it now is: {change}. Give the learner that "
                "was fitted, or fit the log again."
            )

    def sequences(self, log: BeliefLog) -> Sequences:
        return self.model.sequences(log)

    def probabilities(self, log: BeliefLog) -> FloatArray:
        if self.rules.carry_over:  # someone whose fitted trials are here again is taken for a stranger
            check_session_order(log)
            if (known := matching_sessions(log, self.outline).people >= 0).any():
                check_session_order(log.select_people(known), self.outline)
        return self.posterior.probabilities(log)

    def replay(self, log: BeliefLog) -> Replay:
        """Return the posterior means of p(action) and of the learner's quantities, with ``belief_sd``.

        Someone new gets the population's. A label may give a person's trials different parameters.
        """
        model, codes, sequences = self.model, self.codes(log), self.model.sequences(log)
        count = min(max(_REPLAYED_EVENTS // len(log), _FEWEST_REPLAYS), _MOST_REPLAYS)
        chances, means = np.zeros((len(log), self.rules.actions)), dict[str, FloatArray]()
        for values, rows in self._drawn_values(log, count):
            own, columns = model.trace(sequences.with_columns(row=rows), values, codes)
            if "belief" in columns:
                columns["belief_sd"] = columns["belief"] ** 2
            chances += own / count
            means = {name: means.get(name, 0) + column / count for name, column in columns.items()}
        if (belief := means.get("belief")) is not None:
            means["belief_sd"] = np.sqrt((means["belief_sd"] - belief**2).clip(0)).round(6)
            if isinstance(model.learner, Reversal):
                means |= {f"belief_{codes.actions[0]}": 1 - belief, f"belief_{codes.actions[1]}": belief}
                means["belief_in_choice"] = np.choose(log.actions - MISSED, [np.nan, 1 - belief, belief])
        return chances, means

    def drawn_players(self, log: BeliefLog, count: int) -> Iterator[tuple[LearnerAgent, IntArray]]:
        agent = self.players()
        return ((agent.at(values), rows) for values, rows in self._drawn_values(log, count))

    def _drawn_values(self, log: BeliefLog, count: int) -> Iterator[tuple[FloatArray, IntArray]]:
        """Yield draws of the values [row, parameter], with each event's row."""
        runs = self.posterior.formula.runs(log)
        rows = np.arange(len(runs.lengths)).repeat(runs.lengths)
        return ((self.model.values(each), rows) for each in self.posterior.session_scores(runs, count))

    def new_people(self, count: int, rng: np.random.Generator, draw: int | None = None) -> FloatArray:
        return self.posterior.new_people(count, rng, draw)

    def players(self, drawn: Any = None, task: Any = None) -> LearnerAgent:
        """They keep the fitted scale of pay in any task."""
        parameters = self.estimates if drawn is None else LearnerAgent.of(self.model, drawn).parameters
        if task in (None, self.rules.task):
            return LearnerAgent(self.model, parameters)
        changes = (
            {"task": task} if isinstance(task, BeliefTask) else {"stimuli": tuple(map(code, task.stimuli))}
        )
        model = saved_model(self.name, replace(self.rules, **changes), self.model.own)
        if model.names != self.model.names:
            raise ValueError(
                f"On that task {self.name} has the parameters {model.names}, and the fit has {self.model.names}."
            )
        return LearnerAgent(model, parameters)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"population": self.population}

    def tables(self) -> dict[str, Any]:
        return {"parameters.csv": self.parameters} | super().tables()
