"""Any policy, played in the Gymnasium environment and recorded as a log."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from revealed.core.checks import check_count, checked_actions
from revealed.logs.events import ShoppingLog


def rollout_shopping(
    env: gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any],
    policy: Callable[[Any], Any],
    *,
    sessions: int = 4,
    seed: int = 0,
) -> ShoppingLog:
    """Play a policy, and return the log of the pages visited.

    Under a wrapper that changes actions, such as ``StickyAction``, those are not the pages asked for.

    Args:
        env: ``revealed/Shopping-v0``, with any wrappers. A single environment is one person, and a vector
            environment is one person for each of its environments.
        policy: A function from an observation to an action; for a vector environment, from batch to batch.
        sessions: The number of sessions for each person.
        seed: Seeds the first reset.
    """
    check_count("sessions", sessions)
    check_count("seed", seed, 0)
    record_clicks = _recorder(env)
    if not callable(policy):
        raise ValueError(
            f"policy must be a function from an observation to an action, not {policy!r:.80}. For a "
            "Stable-Baselines3 model, give lambda observation: model.predict(observation)[0]."
        )
    pages, *others = {task.pages for task, _ in record_clicks(True)}
    if others:
        raise ValueError("These environments have different pages, so their clicks cannot make one log.")
    (_play_vector if isinstance(env, VectorEnv) else _play_single)(env, policy, sessions, seed)
    clicks, numbers = [], []
    for person, (place, action) in enumerate(own for _, record in record_clicks(False) for own in record.T):
        # Quick shoppers play on until the slowest has finished, and an action past the last page leaves the site.
        session = (place == 0).cumsum() - 1
        kept = (place >= 0) & (session < sessions) & (action < len(pages))
        clicks.append(action[kept])
        numbers.append(person * sessions + session[kept])
    played, lengths = np.unique_counts(np.concatenate(numbers))
    if not len(played):
        raise ValueError("The policy left every session before a first click, so there is no log.")
    log = ShoppingLog.from_arrays(pages, np.concatenate(clicks), lengths, played // sessions)
    return log.select(np.ones(len(log), dtype=bool))  # drops those who always left before a first click


def _recorder(env: object) -> Callable[[bool], Any]:
    """Return a function that calls ``record_clicks`` of each environment inside ``env``, and lists the results."""
    base: Any = getattr(env, "unwrapped", None)
    if hasattr(base, "record_clicks"):
        return lambda on: [base.record_clicks(on)]
    if hasattr(base, "call") and all(base.call("has_wrapper_attr", "record_clicks")):
        return partial(base.call, "record_clicks")
    raise ValueError(
        f"env must be made from 'revealed/Shopping-v0' by gymnasium.make or make_vec, and this is {env!r:.80}."
    )


def _play_single(env: Any, policy: Callable[[Any], Any], sessions: int, seed: int) -> None:
    for session in range(sessions):
        observation, _ = env.reset(seed=None if session else seed)
        terminated = truncated = False
        while not (terminated or truncated):
            observation, _, terminated, truncated, _ = env.step(policy(observation))


def _play_vector(env: Any, policy: Callable[[Any], Any], sessions: int, seed: int) -> None:
    finished, space = np.zeros(env.num_envs, dtype=int), env.single_action_space
    observation, _ = env.reset(seed=seed)
    while finished.min() < sessions:
        actions = policy(observation)
        if isinstance(space, gymnasium.spaces.Discrete) and not space.start:
            actions = checked_actions(actions, int(space.n), (env.num_envs,))
        observation, _, terminated, truncated, _ = env.step(actions)
        finished += (ended := terminated | truncated)
        if env.metadata["autoreset_mode"] == AutoresetMode.DISABLED and ended.any():
            observation, _ = env.reset(options={"reset_mask": ended})
