"""A model and a population, given a log: tables, predictions and new people. It holds no copy of the log."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from revealed.agents.model import Model, model_name
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.storable import storable
from revealed.irl.fit import Fit
from revealed.irl.inference import tables, tuning
from revealed.irl.inference.convergence import Convergence, Diagnostics
from revealed.irl.inference.draws import Draws, PopulationDraw, end_to_end
from revealed.irl.inference.evidence import Evidence, evidence_under
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.hierarchy import Hierarchy
from revealed.irl.inference.importance import CachedPosteriors, UnderPopulation
from revealed.irl.inference.people import Summaries
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.sensitivity import prior_sensitivity
from revealed.irl.inference.within import WithinPerson
from revealed.logs.events import EventLog
from revealed.logs.outline import LogOutline
from revealed.logs.sequences import Sequences, matching_sessions


@storable(without=("converged", "stop_reason"), also=("baselines",))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(Fit):
    """The fit of any ``Model`` by hierarchical Bayes. Estimates are medians."""

    method: str = "bayes"
    hierarchy: Hierarchy
    segmented: bool
    """Whether segments were asked for, even if only one was found."""
    outline: LogOutline = field()
    states: FloatArray
    """The model's state at the end of each fitted session."""
    draws: Draws
    """Of the population, and of the people who were sampled with it."""
    summaries: Summaries
    quadratic: Quadratic
    linked: Singles | None
    """A few draws [person, draw, parameter] of everybody in a large log. None if ``draws`` has everybody's."""
    like: IntArray
    """Each person's row of the three above. In a large log, people who chose alike share one."""
    convergence: Convergence
    drifts: bool = False
    """Whether people's parameters were seen to vary between their sessions, even if the fit could not afford that."""

    def __post_init__(self) -> None:
        vars(self).update(converged=self.convergence.converged, stop_reason=self.convergence.stop_reason)

    def __repr__(self) -> str:
        return f"<{self.describe()}>\n{self.population.round(3)}"

    @property
    def posterior(self) -> Self:
        """Itself."""
        return self

    @property
    def model(self) -> Model:
        """The model that was fitted."""
        return self.hierarchy.model

    @property
    def formula(self) -> Formula:
        return self.hierarchy.formula

    @property
    def name(self) -> str:
        return model_name(self.model)

    @property
    def label(self) -> str:
        return self.name

    @property
    def overview(self) -> pd.DataFrame:
        return self.population

    # Each person's values, indexed [person, parameter].

    @property
    def mean(self) -> pd.DataFrame:
        """Posterior means, indexed [person, parameter]."""
        return self._by_person(self.summaries.mean)

    @property
    def median(self) -> pd.DataFrame:
        """Posterior medians, indexed [person, parameter]."""
        return self._by_person(self.summaries.quantiles[:, 0])

    @property
    def lower(self) -> pd.DataFrame:
        """The intervals' lower ends, indexed [person, parameter]."""
        return self._by_person(self.summaries.quantiles[:, 1])

    @property
    def upper(self) -> pd.DataFrame:
        """Their upper ends, indexed [person, parameter]."""
        return self._by_person(self.summaries.quantiles[:, 2])

    @property
    def score_sd(self) -> pd.DataFrame:
        """The posterior standard deviation of each unconstrained parameter."""
        return self._by_person(self.hierarchy.own_positions(self.summaries.position_sd))

    @cached_property
    def people(self) -> pd.DataFrame:
        """Per person: ``events, own_share, outlier, r_hat, effective_draws``.

        ``own_share`` is the part of an unseen person's variance that the person's own choices remove, summed over the
        weights, or else averaged over the unconstrained parameters.
        ``outlier`` is their chance of being unlike the rest.
        """
        summaries, weights = self.summaries, self.hierarchy.population.weights
        unseen = self.new_people(2_000, np.random.default_rng(0))
        if weights:
            left = (
                summaries.variance[self.like, :weights].sum(axis=1)
                / self.model.values(unseen)[:, :weights].var(axis=0).sum()
            )
        else:
            left = (self.score_sd.to_numpy() ** 2 / unseen.var(axis=0))[:, self._personal].mean(axis=1)
        columns = {
            "events": self._events,
            "own_share": np.maximum(1 - left, 0),
            "outlier": summaries.chances[self.like, -1],
            "r_hat": summaries.r_hat[self.like],
            "effective_draws": summaries.effective_draws[self.like].astype(int),
        }
        return pd.DataFrame(columns, self.outline.people)

    @cached_property
    def population(self) -> pd.DataFrame:
        """The typical person's values, with two standard deviations on the unconstrained scale.

        ``spread`` is that between people, and ``score_sd`` is the posterior one of their mean.
        """
        table = self.summarise(self.model.values(self.typical_scores), parameter=self.model.names)
        return table.assign(spread=np.median(self.spreads, axis=0), score_sd=self.typical_scores.std(axis=0))

    @property
    def spreads(self) -> FloatArray:
        """Draws [draw, parameter] of people's unconstrained standard deviation. NaN for weights and shared ones."""
        population, spreads = self.hierarchy.population, np.full(self.typical_scores.shape, np.nan)
        own = slice(population.weights, self._personal.stop)
        spreads[:, own] = np.sqrt(np.linalg.diagonal(population.covariance(self._vectors)))[
            :, : own.stop - own.start
        ]
        return spreads

    @cached_property
    def correlations(self) -> pd.DataFrame | None:
        """The table of ``correlations.csv``: between people, of each two unconstrained parameters but the weights."""
        population, names = self.hierarchy.population, np.array(self.model.names)
        if not population.pairs.size:
            return None
        covariance = population.covariance(self._vectors)
        row, column = population.pairs - population.weights
        draws = covariance[:, row, column] / np.sqrt(covariance[:, row, row] * covariance[:, column, column])
        table = tables.intervals(draws, self.interval, parameter=range(len(row)))
        table.insert(1, "other", names[population.pairs[1]])
        return table.assign(parameter=names[population.pairs[0]])

    @property
    def session_spread(self) -> dict[str, float]:
        """Each unconstrained parameter's standard deviation between a person's sessions, if the fit has one."""
        model, population = self.hierarchy.extended, self.hierarchy.population
        if not (isinstance(model, WithinPerson) and model.slots > 1):
            return {}
        contrasts = np.exp(2 * population.classes(self.draws.mean.vector)[1][0, model.drift]).reshape(
            -1, model.size
        )
        return dict(zip(self.model.names, np.sqrt(contrasts.mean(axis=0) / 2).tolist(), strict=False))

    def summarise(self, draws: FloatArray, **axes: Any) -> pd.DataFrame:
        """Return the intervals, convergence and ``prior_sensitivity`` of a function [draw, ...] of the population."""
        table = tables.intervals(draws, self.interval, **axes)
        if self.convergence.r_hat is None:
            return table.assign(r_hat=np.nan, effective_draws=0, prior_sensitivity=np.nan)
        checks = Diagnostics.of(draws.reshape(*self.draws.vector.shape[:2], -1))
        sensitivity = prior_sensitivity(
            self.hierarchy.population, self._vectors, draws.reshape(len(draws), -1)
        )
        return table.assign(
            r_hat=checks.r_hat,
            effective_draws=checks.effective_draws.astype(int),
            prior_sensitivity=sensitivity,
        )

    @cached_property
    def typical_scores(self) -> FloatArray:
        """Draws [draw, parameter] of the typical person's unconstrained parameters, over segments and levels."""
        return np.asarray(
            np.einsum("ds,l,dslp->dp", self._shares, self.formula.shares, self._class_positions)
        )

    @cached_property
    def effects(self) -> pd.DataFrame | None:
        """The table of ``effects.csv``: how the typical person differs with each term of the formula."""
        if not self.formula.terms:
            return None

        def typical(rows: pd.DataFrame) -> Any:
            values = self._personal_values(self.hierarchy.typical_positions(self._vectors, rows))
            return np.einsum("ds,dslp->dlp", self._shares, values)

        names, draws = self.formula.effect_names(), self.formula.effects(typical)
        return tables.effects_table(names, self.model.names[self._personal], draws, self.interval)

    @cached_property
    def segments(self) -> pd.DataFrame | None:
        """The table of ``segments.csv``. Someone unlike every segment is shared out by how near they lie."""
        if not self.segmented:
            return None
        population, summaries = self.hierarchy.population, self.summaries
        mean, whiten = population.moments(self.draws.mean.vector)
        centres = mean.reshape(population.components, population.levels, -1)[:-1].mT @ self.formula.shares
        gaps = (summaries.position_mean[:, None, : population.personal] - centres) @ whiten[0].T
        nearness = softmax(-np.vecdot(gaps, gaps) / 2, axis=1)
        chances = summaries.chances[:, :-1] + summaries.chances[:, -1:] * nearness
        return tables.segments_table(self.outline.people, chances[self.like])

    @cached_property
    def segment_profiles(self) -> pd.DataFrame | None:
        """Each segment's share and typical values, and how these differ from everyone's."""
        if not self.segmented:
            return None
        draws = np.einsum("l,dslp->dsp", self.formula.shares, self._personal_values(self._class_positions))
        return tables.profiles_table(self.model.names[self._personal], self._shares, draws, self.interval)

    def tables(self) -> dict[str, Any]:
        return super().tables() | {"population.csv": self.population}

    def sampling_summary(self) -> dict[str, Any]:
        """The sampling and its diagnostics, for ``summary.json``."""
        found = {"outlier_share": float(self.summaries.chances[self.like, -1].mean())}
        return (
            self.convergence.summary()
            | found
            | ({"session_spread": self.session_spread} if self.session_spread else {})
            | ({"segments": self.hierarchy.segments} if self.segmented else {})
        )

    def sequences(self, log: Any) -> Sequences:
        return self.model.sequences(log)

    def scores(self, draws: int = tuning.PARTICLES, level: int = -1) -> FloatArray:
        """Return joint posterior draws [draw, person, parameter] of the unconstrained parameters.

        A large log keeps 20, which repeat.
        Under a label that varies within people they are for its ``level``, or by default the average over levels.
        """
        rows = None if level < 0 else self.formula.rows.iloc[[level]]
        return self.hierarchy.own_positions(self._joint_draws(draws), rows)

    def is_of(self, log: EventLog) -> bool:
        """Whether ``log`` has the fitted people, with sessions of the same lengths."""
        return log.people.equals(self.outline.people) and np.array_equal(log.lengths, self.outline.lengths)

    def session_scores(self, log: EventLog, draws: int) -> Iterator[FloatArray]:
        """Yield the same for ``log``, one draw [session, parameter] at a time. Someone new gets the population's."""
        known = self.people_ids.get_indexer(log.people)[log.session_person]
        rows, rng = self.formula.part(within=True).values(log), np.random.default_rng(0)
        same = self.is_of(log)
        for fitted, unseen in zip(self._joint_draws(draws), self.new_people(draws, rng), strict=True):
            yield np.where(
                known[:, None] < 0,
                unseen,
                self.hierarchy.own_positions(fitted[known], rows, log if same else None),
            )

    def new_people(self, count: int, rng: np.random.Generator, draw: int | None = None) -> FloatArray:
        """Return the unconstrained parameters [person, parameter] of new people from the population.

        By default they are spread over its posterior; ``draw`` takes them all from one of its draws. Outliers
        are as common as in the log, and are copies of the log's own.
        """
        population, size = self.hierarchy.population, self.hierarchy.population.personal
        picks, picker = (
            (min(count, tuning.PARTICLES), rng) if draw is None else (1, np.random.default_rng(draw))
        )
        rows, shape = picker.integers(len(self._vectors), size=picks), (picks, -(-count // picks))
        segment = (rng.random((*shape, 1)) > self._shares[rows, None].cumsum(axis=2)[..., :-1]).sum(axis=2)
        level = rng.choice(population.levels, shape, p=self.formula.shares if population.levels > 1 else None)
        drawn = population.draw(self._vectors[rows], segment * population.levels + level, rng)
        positions = end_to_end(drawn.swapaxes(0, 1))[:count]
        outlier = end_to_end(self.draws.components) == population.segments
        unlike = rng.random(count) < outlier.mean()
        positions[unlike, :size] = rng.choice(self._positions[outlier, :size], unlike.sum())
        return self.hierarchy.own_positions(positions)

    def probabilities(self, log: EventLog) -> FloatArray:
        """Return p(choice) [event, choice], each from the person's earlier events alone.

        A fitted person starts from their posterior, and a session that continues a fitted one from where that
        stopped. Someone whose fitted events are in ``log`` again starts as unseen, so that none counts twice.
        """
        target, (continued, person) = self.hierarchy.target(log), matching_sessions(log, self.outline)
        if self.model.carries_over:
            continued[log.person_offsets[:-1]] = np.where(
                person < 0, -1, self.outline.person_offsets[person + 1] - 1
            )
        if (continued >= 0).any():
            states = np.where(continued[:, None] >= 0, self.states[continued], np.nan)
            target = replace(target, sequences=replace(target.sequences, states=states))
        known, fitted = CachedPosteriors(self.quadratic, self._positions if self.joint else None), person >= 0
        if isinstance(model := target.model, WithinPerson) and model.slots > 1:  # new sessions depart anew
            mean, whiten = (each[0] for each in target.population.moments(self.draws.mean.vector))
            prior = mean[model.drift], whiten.diagonal()[model.drift] ** 2
            known = CachedPosteriors(self.quadratic.integrated(model.drift, *prior)[0], None)
        rows, earlier = np.where(fitted, self.like[person], -1), fitted * self._events[person]
        with threadpool_limits(1):
            return UnderPopulation(target, self.draws.mean, known, rows, earlier).probabilities()

    def evidence(self, log: EventLog) -> pd.Series:
        """Return the log probability of each person's choices in ``log``, taking them all as unseen."""
        with threadpool_limits(1):
            return pd.Series(
                UnderPopulation(self.hierarchy.target(log), self.draws.mean).evidence(), log.people
            )

    def fitted_evidence(self, log: EventLog) -> pd.Series:
        """Return the same for the fitted ``log``, more precisely, as the chains have found each person's posterior.

        It is in sample, so it compares only models with equally many parameters.
        """
        return pd.Series(self.joint_evidence(log, left_out=False).people, log.people)

    def held_out_evidence(self, log: EventLog) -> pd.Series:
        """Return the same for the fitted ``log``, with each person left out of the population in turn."""
        return pd.Series(self.joint_evidence(log).people, log.people)

    def joint_evidence(self, log: EventLog, *, left_out: bool = True, seed: int = 0) -> Evidence:
        """Return either of those, with the Monte Carlo error of its total.

        A handful of people have no population worth the name without one of them, so they are judged under its
        prior. Shared parameters stay as fitted.
        """
        if not log.people.equals(self.outline.people):
            raise ValueError("This evidence is for the fitted log. For other people, take `evidence`.")
        target, quadratic, draws = self.hierarchy.target(log), self.quadratic.take(self.like), self.draws
        rng, shared = np.random.default_rng(seed), target.population.shared

        def under_prior(repeat: int) -> Evidence:
            vector = target.population.draw_prior(tuning.PARTICLES, rng)
            vector[:, shared] = draws.mean.vector[shared]
            prior = PopulationDraw(vector[None], np.tile(draws.mean.shares, (1, len(vector), 1)))
            return Evidence.of(evidence_under(target, quadratic, prior, None, seed + repeat), left_out=False)

        with threadpool_limits(1):
            if left_out and len(target) < tuning.HELD_OUT_PEOPLE:
                return Evidence.pooled(list(map(under_prior, range(tuning.PRIOR_REPEATS))), left_out=False)
            drawn = draws.positions if self.joint else None
            return Evidence.of(
                evidence_under(target, quadratic, draws.populations, drawn, seed), left_out=left_out
            )

    @property
    def joint(self) -> bool:
        """Whether everybody was sampled together with the population, as in all but a large log."""
        return bool(self.draws.positions.shape[2] == len(self.like))

    @property
    def _personal(self) -> slice:
        return slice(sum(not each.shared for each in self.model.parameters))

    @property
    def _events(self) -> IntArray:
        return np.add.reduceat(self.outline.lengths, self.outline.person_offsets[:-1])

    @property
    def _vectors(self) -> FloatArray:
        return end_to_end(self.draws.vector)

    @property
    def _shares(self) -> FloatArray:
        return end_to_end(self.draws.shares)

    @cached_property
    def _positions(self) -> FloatArray:
        return end_to_end(self.draws.all_positions(self.hierarchy.population.shared))

    @cached_property
    def _class_positions(self) -> FloatArray:
        return self.hierarchy.typical_positions(self._vectors, self.formula.rows)

    def _personal_values(self, positions: FloatArray) -> FloatArray:
        return self.model.values(positions)[..., self._personal]

    def _joint_draws(self, draws: int) -> Any:
        if self.linked is None:
            return self._positions[np.linspace(0, len(self._positions) - 1, draws).astype(int)]
        return self.linked[self.like, np.arange(draws)[:, None] % self.linked.shape[1]].astype(float)

    def _by_person(self, values: FloatArray) -> pd.DataFrame:
        columns = pd.Index(self.model.names, name="parameter")
        return pd.DataFrame(values[self.like], self.outline.people, columns, copy=False)
