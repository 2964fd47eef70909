"""A small finite MDP as a user's own environment, with literal soft value iteration as its oracle."""

from bisect import bisect
from functools import cache

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy.special import logsumexp, softmax

import revealed

STATES, ACTIONS, TERMS, DISCOUNT = 8, 3, ("a", "b", "c"), 0.8
_RNG = np.random.default_rng(5)
MOVES = _RNG.dirichlet([*[0.15] * STATES, 0.05], (STATES, ACTIONS))  # the last outcome ends the session
FEATURES = _RNG.normal(0, 0.6, (STATES + 1, len(TERMS)))  # of arriving there
MEAN = {"a": 1.5, "b": -1.0, "c": 0.5}


class Rooms(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(STATES), spaces.Discrete(ACTIONS)

    def __init__(self, turn=0):
        self.thresholds = np.roll(MOVES, turn, axis=0).cumsum(axis=2)[..., :-1].tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(STATES))
        return self.state, {}

    def step(self, action):
        reached = bisect(self.thresholds[self.state][action], self.np_random.random())
        self.state, features = reached % STATES, dict(zip(TERMS, FEATURES[reached].tolist(), strict=True))
        return self.state, 0.0, reached == STATES, False, {"features": features}


@cache
def action_values(weights, turn=0):
    moves, q = np.roll(MOVES, turn, axis=0), np.zeros((STATES, ACTIONS))
    for _ in range(100):
        q = moves @ (FEATURES @ weights + DISCOUNT * np.append(logsumexp(q, axis=1), 0))
    return q


def soft_optimal(observation, weights):
    return _policy(tuple(weights.values()))[observation]


@cache
def _policy(weights):
    return softmax(action_values(weights), axis=1)


def greedy_with_lapses(observation, weights):
    return 0.1 + 0.7 * (np.arange(ACTIONS) == action_values(tuple(weights.values()))[observation].argmax())


def simulate(**options):
    usual = {"env": Rooms, "agent": soft_optimal, "reward": MEAN, "people": 30, "sessions": 20, "steps": 30}
    return revealed.simulate_control(**usual | {"discount": DISCOUNT, "spread": 0.5} | options)


def finite_mdp():
    state, action, reached = np.indices(MOVES.shape).reshape(3, -1)
    return revealed.FiniteMDP.from_moves(
        list(map(str, range(STATES))),
        state,
        np.where(reached == STATES, -1, reached),
        FEATURES[reached],
        TERMS,
        actions=list(map(str, range(ACTIONS))),
        action=action,
        probability=MOVES.ravel(),
    )
