"""Checking that a Gymnasium environment steps as its table of moves says."""

import copy
import math
from typing import Any

import gymnasium
import numpy as np

_OBSERVERS = {
    "TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "Monitor",
    "RenderCollection", "RecordVideo", "HumanRendering",
}  # fmt: skip
"""The wrappers of Gymnasium and Stable-Baselines3 that leave actions, states and rewards as they are."""
_STEPS_TRIED, _EPISODE_STEPS = 2_000, 200
_ADVICE = "Otherwise write its moves as a table, or use fit_airl, which needs none."


def unwrapped(env: gymnasium.Env[Any, Any]) -> Any:
    """Return the environment inside ``env``. Refuse a wrapper that may change its steps."""
    while isinstance(env, gymnasium.Wrapper):
        if type(env).step is not gymnasium.Wrapper.step and env.class_name() not in _OBSERVERS:
            raise ValueError(
                f"The wrapper {env.class_name()} may change actions, states or rewards, which the environment's table "
                f"of moves would not show. If it does not, give env.unwrapped. {_ADVICE}"
            )
        env = env.env
    return env


def check_table(env: Any) -> None:
    """Refuse an environment with no table ``P``, or a copy of which leaves that table on a random walk."""
    if not isinstance(getattr(env, "P", None), dict):
        raise ValueError(
            f"{env} does not list its moves in P, as the toy-text environments do. Give one that does. {_ADVICE}"
        )
    if getattr(env, "fickle_passenger", False):  # too rare for the walk to be sure of meeting
        raise ValueError(
            "With fickle_passenger=True the destination can change, which is not in Taxi's table of moves. "
            f"Leave that option out if you can. {_ADVICE}"
        )
    numbered = isinstance(getattr(env, "observation_space", None), gymnasium.spaces.Discrete)
    if not numbered or type(env).step is gymnasium.Env.step:  # nothing to hold the table against
        return
    walker, ended = copy.copy(env), True
    walker.render_mode = None
    walker.np_random = rng = np.random.default_rng(0)
    for step, drawn in enumerate(rng.random(_STEPS_TRIED)):
        if ended or step % _EPISODE_STEPS == 0:
            state = walker.reset()[0]
        action = list(env.P[state])[int(drawn * len(env.P[state]))]
        following, paid, terminated, truncated, _ = walker.step(action)
        if not any(
            chance > 0
            and (listed, ends) == (following, terminated)
            and math.isclose(pays, paid, rel_tol=1e-6)
            for chance, listed, pays, ends in env.P[state][action]
        ):
            raise ValueError(
                f"In {env}, the action {action} led from the state {state} to {following}, paid {paid:g} and "
                f"{'ended' if terminated else 'went on'}, which is not in its table of moves. Correct P. {_ADVICE}"
            )
        state, ended = following, terminated or truncated
