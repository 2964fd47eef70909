"""Fitting any model to a log, with people pooled under a population that is learned from it."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from revealed.agents.model import Model, Weight
from revealed.core.arrays import IntArray
from revealed.core.intervals import INTERVAL
from revealed.core.progress import Progress, silent
from revealed.irl.inference import tuning
from revealed.irl.inference.convergence import Convergence
from revealed.irl.inference.drift import affordable_slots, sessions_differ
from revealed.irl.inference.formula import By, Formula, References, distinct
from revealed.irl.inference.hierarchy import Hierarchy
from revealed.irl.inference.people import Summaries, fit_people
from revealed.irl.inference.posterior import Posterior
from revealed.irl.inference.sampler import JointSampler
from revealed.irl.inference.segments import check_segments, count_segments, split
from revealed.irl.inference.target import Target
from revealed.logs.events import EventLog

MAX_PARAMETERS = 250
"""The most personal parameters, contrasts included. The work for each person grows with their cube."""


def sample_posterior(
    model: Model,
    log: EventLog,
    *,
    by: By = None,
    reference: References = None,
    segments: int | Literal["auto"] = 1,
    interval: float = INTERVAL,
    drift: bool = True,
    brief: bool = False,
    max_iterations: int | None = None,
    choices: IntArray | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Posterior:
    """Estimate each person's parameters under ``model``, together with their population.

    Args:
        model: How one person chooses.
        log: The choices to explain.
        by: A label column or a formula of them, with effects between people or between a person's sessions.
        reference: The levels that the others are compared with, as in ``{"group": "control"}``.
        segments: The number of latent kinds of people, or ``"auto"`` to choose it on held-out people.
        interval: The level of every interval.
        drift: Whether to let a person's parameters vary between their sessions, if the log shows that they do.
        brief: Stop after a short run, which is enough to predict and to compare models, but not to report.
        max_iterations: A cap on each chain's draws after the warm-up, in place of the usual budget.
            A brief run makes just so many.
        choices: Simulated choices [event], to fit in place of the log's.
        seed: Fixes every random draw.
        progress: Called with the name of a stage, the work done in it and its total.
    """
    personal = [each for each in model.parameters if not each.shared]
    correlated = model.alike or sum(not isinstance(each, Weight) for each in personal)
    hierarchy = Hierarchy(model, Formula.of(log, by, reference), correlated=correlated)
    rng = np.random.default_rng(seed)
    _check_size(hierarchy, segments, len(log.people))

    factor = tuning.COMPARISON_SAMPLE if by or segments != 1 else 1

    def indexed(hierarchy: Hierarchy) -> tuple[Target, Target]:
        """Return everybody, and those who are sampled with the population."""
        everyone = hierarchy.target(log)
        if choices is not None:
            everyone = replace(everyone, sequences=everyone.sequences.with_columns(choice=choices))
        sampled = _sample(everyone, _strata(hierarchy.formula, log), rng, factor)
        return everyone, everyone if len(sampled) == len(everyone) else everyone.take(sampled).first(
            tuning.SAMPLED_EVENTS
        )

    everyone, target = indexed(hierarchy)
    # BLAS only slows matrices this small, and its rounding would depend on the number of threads.
    with threadpool_limits(1):
        drift &= not model.carries_over  # the test takes sessions apart
        drifts = drift and sessions_differ(target, len(personal), np.random.default_rng([seed, 1]))
        if drifts and (slots := affordable_slots(target, len(personal))) > 1:
            everyone, target = indexed(hierarchy := replace(hierarchy, slots=slots))
        start = hierarchy.population.start
        if (count := count_segments(target, rng, progress) if segments == "auto" else segments) > 1:
            target, start = split(target, JointSampler(target, start, rng).run(brief=True), count, rng)
            hierarchy = replace(hierarchy, segments=count)
            everyone = replace(everyone, population=everyone.population.changed(segments=count))
        run = JointSampler(target, start, rng).run(brief=brief, max_draws=max_iterations, progress=progress)
        if len(target) == len(everyone):
            summaries = Summaries.of_chains(target, hierarchy.values, interval, run.draws)
            quadratic, linked, like = run.quadratic, None, np.arange(len(everyone))
        else:
            summaries, quadratic, linked, like = fit_people(
                everyone, hierarchy.values, interval, run.draws, seed, progress
            )
        states = hierarchy.extended.final_states(everyone.sequences, summaries.position_mean[like])
    return Posterior(
        interval=interval,
        hierarchy=hierarchy,
        segmented=segments != 1,
        drifts=drifts,
        outline=log.outline(),
        states=states,
        draws=run.draws.thinned(tuning.PARTICLES // tuning.CHAINS),
        summaries=summaries,
        quadratic=quadratic,
        linked=linked,
        like=like,
        convergence=Convergence.of(run, hierarchy.hyperparameter_names(), summaries.r_hat[like]),
    )


def _check_size(hierarchy: Hierarchy, segments: int | str, people: int) -> None:
    if (size := hierarchy.population.personal) > MAX_PARAMETERS:
        raise ValueError(
            f"This fit would give each person {size:,} parameters, and the limit is {MAX_PARAMETERS}. "
            "Use fewer parameters, or fewer effects within people."
        )
    check_segments(segments, people)


def _strata(formula: Formula, log: EventLog) -> IntArray:
    """Number each person's combination of the levels of people."""
    labels = {each.label: each for each in formula.part(within=False).categorical}
    return distinct(Formula(labels).values(log).iloc[log.person_offsets[:-1]])[1]


def _sample(target: Target, strata: IntArray, rng: np.random.Generator, factor: int) -> IntArray:
    """Choose the people who are sampled together with the population: everyone, unless the log is large.

    Each of the ``strata`` [person] gets as near an equal part as it can fill.
    """
    levels = pd.Series(strata).iloc[rng.permutation(len(target))]
    order = levels.groupby(levels).cumcount().sort_values(kind="stable").index.to_numpy()
    affordable = np.searchsorted(
        (target.model.cost(target.sequences) + target.overhead)[order].cumsum(), factor * tuning.JOINT_WORK
    )
    return np.sort(order[: max(int(affordable), factor * tuning.JOINT_PEOPLE)])
