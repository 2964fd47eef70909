"""Playing sessions in a simulator."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.control.simulator import Simulator

Policy: TypeAlias = Callable[[FloatArray, IntArray], FloatArray]
"""Takes states [row, component] and the number of each one's plan. Returns the chances [row, action]."""
Agent: TypeAlias = Callable[[FloatArray], Policy]
"""Takes the weights [plan, term] of some people, and returns how they act."""

SIDE_BY_SIDE = 256
"""So many sessions are played at once. More would take longer to make than they save."""
LONGEST = 1_000
"""Sessions that are played to plan, judge or forecast are cut after so many steps."""


class Steps(NamedTuple):
    """Sessions end to end. Arrays are indexed [step, ...]."""

    session: IntArray
    states: FloatArray
    actions: IntArray
    features: FloatArray
    terminated: BoolArray
    next_states: FloatArray

    @property
    def lengths(self) -> IntArray:
        return np.bincount(self.session)


def at_random(simulator: Simulator) -> Policy:
    """Return the uniform policy."""
    actions = len(simulator.action_names)
    return lambda states, _: np.full((len(states), actions), 1 / actions)


def random_steps(simulator: Simulator, steps: int, limit: int, rng: np.random.Generator) -> Steps:
    """Play about so many ``steps`` by the uniform policy, in sessions of at most ``limit``."""
    return play(simulator, at_random(simulator), np.zeros(steps, int), limit, rng, steps)


def play(
    simulator: Simulator,
    policy: Policy,
    plans: IntArray,
    limits: Any,
    rng: np.random.Generator,
    enough: float = np.inf,
) -> Steps:
    """Play a session under each of ``plans`` [session], until it ends or has made its ``limits`` of steps.

    Once ``enough`` steps are made in all, no further session is started. None then has more than ``LONGEST``.
    """
    limits = np.broadcast_to(limits if enough == np.inf else np.minimum(limits, LONGEST), plans.shape)
    env = simulator.sessions(int(min(len(plans), SIDE_BY_SIDE, enough / limits.max() + 1)), limits.max())
    session, rows = np.arange(env.num_envs), []
    states, started = env.reset(seed=int(rng.integers(2**31)))[0], env.num_envs
    while len(going := np.flatnonzero(session < len(plans))):
        chances, actions = policy(states[going], plans[session[going]]), np.zeros(env.num_envs, int)
        actions[going] = (chances.cumsum(axis=1)[:, :-1] < rng.random((len(going), 1))).sum(axis=1)
        _, terminated, truncated = env.advance(actions)
        step = session, states, actions, env.features, terminated, env.observe()
        rows.append([part[going] for part in step])
        done = going[(terminated | truncated)[going] | (env.steps_done[going] >= limits[session[going]])]
        started = started if len(rows) * env.num_envs < enough else len(plans)
        session[done], started = started + np.arange(len(done)), started + len(done)
        states = env.reset(options={"reset_mask": np.isin(np.arange(env.num_envs), done)})[0]
    columns = list(map(np.concatenate, zip(*rows, strict=True)))
    order = np.argsort(columns[0], kind="stable")
    return Steps(*(column[order] for column in columns))
