"""Shoppers who follow the browsing reward, and leave when they choose to."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from revealed.agents.shopping import choice
from revealed.agents.shopping.browsing_policy import BrowsingPolicy
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.shopping.browsing import LEAST_WEIGHT, BrowsingReward
from revealed.envs.shopping.browsing_history import History
from revealed.envs.shopping.browsing_sessions import observed_history

_BATCH_CELLS = 500_000


class Step(NamedTuple):
    """One decision in each of the ``sessions`` that are still going. The last action is to leave."""

    sessions: IntArray
    states: History
    chances: FloatArray
    actions: IntArray


def play(
    site: BrowsingReward, weights: FloatArray, limits: IntArray, rng: np.random.Generator, lapse: float = 0.0
) -> Iterator[Step]:
    """Play sessions with these preferences [session, page], each of at most ``limits`` [session] clicks."""
    policy, preference, leave = BrowsingPolicy(site), log_preference(weights), len(site.pages)
    for going in np.array_split(np.arange(len(limits)), -(-weights.size // _BATCH_CELLS)):
        history = History.start(site.pages, len(going))
        while len(going):
            chances = policy.chances(preference.take(going, axis=0), history)
            chances[history.steps >= limits[going]] = np.arange(leave + 1) == leave
            stays = np.flatnonzero(~_leaves(chances, rng)) if history.steps[0] else np.arange(len(going))
            actions = np.full(len(going), leave)
            actions[stays] = clicks = _click(chances.take(stays, axis=0), rng, lapse)
            yield Step(going, history, chances, actions)
            going, history = going[stays], history[stays].after(clicks)


def browse(
    site: BrowsingReward, weights: FloatArray, limits: IntArray, rng: np.random.Generator, lapse: float = 0.0
) -> tuple[IntArray, IntArray]:
    """Return the clicks [event] and the lengths [session] of the sessions that ``play`` makes."""
    steps = [(step.sessions, step.actions) for step in play(site, weights, limits, rng, lapse)]
    session, actions = map(np.concatenate, zip(*steps, strict=True))
    actions = actions.astype(np.int8)[np.argsort(session, kind="stable")]
    return actions[actions < len(site.pages)], np.bincount(session) - 1


def browsing_policy(env: Any, seed: int = 0) -> Callable[[Mapping[str, Any]], Any]:
    """Return the shopper that the browsing reward assumes, as a policy.

    Args:
        env: A single or vector ``revealed/Shopping-v0`` that runs the browsing reward.
        seed: Of the shopper's choices.
    """
    base, rng = env.unwrapped, np.random.default_rng(seed)
    if getattr(base, "site", None) is None:
        raise ValueError("This environment does not run the browsing reward: make it with reward='browsing'.")
    shopper = BrowsingPolicy(base.site)

    def policy(observation: Mapping[str, Any]) -> Any:
        chances = shopper.chances(
            log_preference(base.weights), observed_history(base.site.pages, observation)
        )
        clicks = _click(chances, rng)
        actions = np.where(_leaves(chances, rng), len(base.site.pages), clicks)
        return actions.reshape(np.shape(observation["page"]))

    return policy


def log_preference(weights: FloatArray) -> FloatArray:
    """Return what each click pays a shopper with ``weights``, up to a constant."""
    preference: FloatArray = np.log(np.maximum(weights, LEAST_WEIGHT))
    return preference


def _click(chances: FloatArray, rng: np.random.Generator, lapse: float = 0.0) -> IntArray:
    """Draw each shopper's page, given that the session goes on."""
    pages = chances[:, :-1] / np.einsum("np->n", chances[:, :-1])[:, None]
    return choice.draw(choice.with_lapses(pages, lapse) if lapse else pages, rng)


def _leaves(chances: FloatArray, rng: np.random.Generator) -> BoolArray:
    leaves: BoolArray = rng.random(len(chances)) < chances[:, -1]
    return leaves
