"""Simulating people in any environment, and measuring how near a policy is to soft-optimal."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces
from scipy.special import rel_entr

from revealed.agents.control.cohort import ControlCohort, record
from revealed.agents.control.exact import ExactPlanner
from revealed.agents.control.playing import Agent, Policy, at_random, play
from revealed.agents.control.settings import CohortSettings
from revealed.agents.extras import require
from revealed.agents.model import model_name
from revealed.agents.own_rewards import own_rewards
from revealed.agents.settings import parse_weights
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.plugins import is_plugin, load_plugin
from revealed.core.progress import Progress, silent
from revealed.envs.control.shop_floor import REWARD
from revealed.envs.control.simulator import Simulator

JUDGED_PEOPLE, JUDGED_STEPS = 40, 20_000
"""A policy is judged on so many people, over about so many steps."""


def draw_cohort(settings: CohortSettings) -> ControlCohort:
    """Simulate people with known weights. Each has the label ``group``, a or b."""
    simulator, rng = settings.simulator(), np.random.default_rng([settings.seed, 3])
    table = (
        own_rewards(simulator, settings) if settings.personal else _drawn_rewards(simulator, settings, rng)
    )
    weights, number, agent = table.to_numpy(), np.arange(len(table)), settings.agent
    agent = agent or ("exact" if simulator.shop_floor else "sb3")
    if agent == "exact":
        if not simulator.shop_floor:
            raise ValueError(
                "Only the shop floor, with its own features, has an exact planner. Choose the agent sb3."
            )
        policy: Agent = ExactPlanner(simulator.shop_floor, settings.discount)
    elif agent == "sb3":
        policy = require("revealed.agents.control.soft_dqn", "deep").train_agent(simulator, weights, settings)
    else:
        policy = _own_agent(simulator, load_plugin(agent) if is_plugin(agent) else agent)
    person = number.repeat(settings.sessions)
    log = record(simulator, policy(weights), person, person, settings.steps, rng)
    if settings.personal:
        log.table["person"] = log.table["person"].cat.rename_categories(table.index.astype(str))
    cohort = ControlCohort(
        log=log,
        task=simulator,
        truth=pd.DataFrame(weights, log.people, pd.Index(simulator.terms, name="term")),
        agent=agent if isinstance(agent, str) else model_name(agent),
        policy=policy,
        discount=settings.discount,
        steps=settings.steps,
    )
    if agent == "sb3":
        some = weights[:JUDGED_PEOPLE]
        best = planner_for(
            simulator, some, cohort.discount, cohort.steps, rng, policy(some), settings.progress
        )
        lost = regrets(simulator, [policy(some)], best(some), len(some), cohort.discount, cohort.steps)[0]
        cohort = replace(cohort, planner=best, optimality=1 - lost)
    return cohort.with_groups(number % 2)


def planner_for(
    simulator: Simulator,
    weights: FloatArray,
    discount: float,
    limit: int,
    rng: np.random.Generator,
    start: Policy | None = None,
    progress: Progress = silent,
) -> Agent:
    """Return soft-optimal people for weights like these: exact on the shop floor, and else learned."""
    if simulator.shop_floor:
        return ExactPlanner(simulator.shop_floor, discount)
    learned = require("revealed.agents.control.plans", "deep").learned_planner
    return learned(simulator, weights, discount, limit, rng, start, progress)  # type: ignore[no-any-return]


def regrets(
    simulator: Simulator, policies: list[Policy], best: Policy, plans: int, discount: float, limit: int
) -> list[float]:
    """Return the soft return that each of ``policies`` loses against the ``best``, over what random actions lose.

    That loss is the discounted sum of KL(π ‖ π*) along the policy's own path, which is far less noisy than a return.
    """

    def lost(policy: Policy) -> float:
        plan = np.arange(JUDGED_STEPS) % plans
        played = play(simulator, policy, plan, limit, np.random.default_rng(0), JUDGED_STEPS)
        own, optimal = (each(played.states, plan[played.session]) for each in (policy, best))
        step = np.arange(len(own)) - played.session.searchsorted(played.session)
        return float(discount**step @ rel_entr(own, optimal + 1e-300).sum(axis=1) / len(played.lengths))

    worst = lost(at_random(simulator))
    return [lost(policy) / worst if worst > 0 else np.nan for policy in policies]


def _drawn_rewards(simulator: Simulator, settings: CohortSettings, rng: np.random.Generator) -> pd.DataFrame:
    given, spread = parse_weights(settings.reward), settings.spread
    if given is None:
        given = (
            simulator.options.get("reward", REWARD) if simulator.shop_floor else np.ones(len(simulator.terms))
        )
    if np.isscalar(spread) and "=" not in str(spread):
        spread = ",".join(f"{term}={spread!s}" for term in simulator.terms)
    if ((spreads := simulator.coefficients(parse_weights(spread, "spread"))) < 0).any():
        raise ValueError(f"spread cannot be negative, and is {settings.spread!r}.")
    return pd.DataFrame(rng.normal(simulator.coefficients(given), spreads, (settings.people, len(spreads))))


def _own_agent(simulator: Simulator, function: Any) -> Agent:
    """``function(observation, weights)`` gives an action or each one's chance. It sees weights by name."""
    if not callable(function):
        raise ValueError(
            f"agent must be exact, sb3, or a function of an observation and weights; not {function!r:.80}."
        )
    env, count = simulator.make(), len(simulator.action_names)

    def act(state: FloatArray, weights: dict[str, float]) -> FloatArray:
        answer = function(spaces.unflatten(env.observation_space, state), weights)
        chances = np.asarray(answer, float)
        chances = (
            1.0 * (np.arange(count) + env.action_space.start == chances) if chances.size == 1 else chances
        )
        if chances.shape != (count,) or not (chances.min() >= 0 and abs(chances.sum() - 1) < 1e-4):
            raise ValueError(
                f"An agent must return an action, or {count} chances that sum to 1; not {answer!r:.80}."
            )
        return chances

    def agent(weights: FloatArray) -> Policy:
        named = [dict(zip(simulator.terms, own, strict=True)) for own in weights.tolist()]

        def policy(states: FloatArray, plans: IntArray) -> FloatArray:
            return np.array([act(state, named[plan]) for state, plan in zip(states, plans, strict=True)])

        return policy

    return agent
