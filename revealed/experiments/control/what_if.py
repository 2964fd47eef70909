"""Letting fitted people plan: in their own environment, as a twin, or in a changed one."""

from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.control.cohort import ControlCohort, record
from revealed.agents.control.playing import LONGEST, Agent, Policy, play
from revealed.agents.control.simulation import planner_for
from revealed.core.arrays import FloatArray
from revealed.core.intervals import bounds_of_few
from revealed.core.progress import Progress, silent
from revealed.envs.control.simulator import Simulator
from revealed.experiments.control.settings import fitted_simulator, parse_change
from revealed.irl.control.fit import ControlFit

DRAWS, PEOPLE, STEPS = 9, 24, 150_000
"""A forecast follows so many people under each draw of the posterior, for about so many steps in all."""


def what_if(
    fit: ControlFit, /, *change: Any, seed: int = 0, progress: Progress = silent, **more: Any
) -> pd.DataFrame:
    """Return a session's mean length and total of each ``term``: ``before, after, change, lower, upper``.

    The ``change`` is another environment, or options of the fit's own, which may be keywords too. A saved fit takes
    any function of features again as ``features``, and an environment of the user's own as ``before``.
    """
    (env, options), world = parse_change([*change, more]), fitted_simulator(fit.origin.world)
    before = world.changed(options.pop("before", None), options.pop("features", None), world.options)
    if env is None and not options:
        raise ValueError(
            "Say what changes: an option of the environment, such as layout=2, or another environment."
        )
    after, rng = before.changed(env, options=options), np.random.default_rng([seed, 5])
    draws = np.resize(fit.draws(DRAWS), (DRAWS, *fit.weights.shape))
    weights = np.concatenate([np.resize(rng.permutation(each), (PEOPLE, each.shape[1])) for each in draws])

    def means(simulator: Simulator, limit: int) -> pd.DataFrame:
        policy = _planner(fit, simulator, seed, progress)(weights)
        totals = session_totals(simulator, policy, len(weights), limit, STEPS, seed)
        return totals.groupby(totals.index // PEOPLE).mean()

    longest = fit.outline.lengths.max()
    old = means(before, longest)
    new = means(after, options.get("steps", options.get("max_episode_steps", longest)))
    lower, upper = bounds_of_few((new - old).to_numpy(), fit.interval)
    table = pd.DataFrame({"before": old.mean(), "after": new.mean(), "change": (new - old).mean()})
    return table.assign(lower=lower, upper=upper).rename_axis("term").reset_index()


def session_totals(
    simulator: Simulator, policy: Policy, plans: int, limit: int, steps: int, seed: int
) -> pd.DataFrame:
    """Play each of the ``plans`` in turn, for about so many ``steps``. Returns each session's totals, by its plan."""
    plan, limit = np.arange(steps) % plans, min(limit, LONGEST)
    played = play(simulator, policy, plan, limit, np.random.default_rng(seed), max(steps, plans * limit))
    totals = pd.DataFrame(played.features, columns=simulator.terms).groupby(played.session).sum()
    totals.insert(0, "(steps)", played.lengths, allow_duplicates=True)
    return totals.set_axis(plan[: len(totals)])


def draw_twin(fit: ControlFit, people: int, seed: int) -> ControlCohort:
    """Simulate new ``people`` from the fitted population, each with as many sessions as somebody in the log."""
    simulator, rng = fitted_simulator(fit.origin.world).changed(), np.random.default_rng([seed, 4])
    weights: FloatArray = fit.people.new_people(people, rng) @ fit.cloned.to_weights.T
    person = np.arange(people).repeat(rng.choice(np.diff(fit.outline.person_offsets), people))
    planner, limit = _planner(fit, simulator, seed, silent), int(fit.outline.lengths.max())
    log = record(simulator, planner(weights), person, person, limit, rng)
    truth = pd.DataFrame(weights, log.people, pd.Index(simulator.terms, name="term"))
    return ControlCohort(
        log=log,
        task=simulator,
        truth=truth,
        agent="exact" if simulator.shop_floor else "planner",
        policy=planner,
        planner=planner,
        discount=fit.discount,
        steps=limit,
    )


def _planner(fit: ControlFit, simulator: Simulator, seed: int, progress: Progress) -> Agent:
    """It explores at first as the log's people behaved."""
    if fit.relative:
        raise ValueError(
            "No linear reward explains what these people share, so planning on one would not show what they do. "
            "Add features, or add to the state whatever they go by."
        )
    rng, limit, clone = np.random.default_rng([seed, 8]), fit.outline.lengths.max(), fit.cloned.plans.clone
    return planner_for(
        simulator, fit.weights.to_numpy(), fit.discount, limit, rng, lambda states, _: clone(states), progress
    )
