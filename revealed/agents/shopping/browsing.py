"""Shoppers who follow the browsing reward, and leave when they choose to (docs/browsing.md, "The reward").

Their policy is a nested logit: a logistic choice of whether to leave, and then a softmax over the pages. Actions are
the pages, then leaving.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from revealed.agents.shopping import choice
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import kernel
from revealed.core.elementary import exp
from revealed.envs.shopping.browsing import BrowsingReward, log_preference
from revealed.envs.shopping.browsing_history import History
from revealed.envs.shopping.browsing_sessions import observed_history

_BATCH_CELLS = 500_000


def action_chances(
    site: BrowsingReward, utilities: FloatArray, preference: FloatArray, history: History, limits: Any
) -> FloatArray:
    """Return the chance of each action, indexed [shopper, action].

    Args:
        site: Its ``appeal`` multiplies the odds of clicks against all else.
        utilities: ``site.utilities(history)``, or those of other terms. They are overwritten.
        preference: Each shopper's log preference [shopper, page].
        history: Nobody leaves before their first click.
        limits: The clicks after which everybody leaves: one number, or one for each shopper.
    """
    leaving = expit(utilities[:, -1]) * (history.steps > 0) * bool(site.leave)
    utilities[:, :-1] += preference
    chances = _nested_logit(utilities, np.maximum(leaving, history.steps >= limits))
    if np.any(site.appeal):
        chances[:, :-1] *= np.exp(site.appeal).take(history.current, axis=0)
        chances /= np.einsum("na->n", chances)[:, None]
    return chances


def play(
    site: BrowsingReward, weights: FloatArray, limits: IntArray, rng: np.random.Generator, lapse: float = 0.0
) -> Iterator[tuple[IntArray, IntArray, FloatArray, IntArray]]:
    """Play sessions with these preferences [session, page], each of at most ``limits`` [session] clicks.

    Yields, step by step, the sessions that are still going, their actions, each action's chance, and the intents.
    """
    preference, leave = log_preference(weights), len(site.pages)
    for going in np.array_split(np.arange(len(limits)), -(-weights.size // _BATCH_CELLS)):
        history, intents = History.start(site.pages, len(going)), np.zeros_like(going)
        while len(going):
            intents = site.chain.draw(history.current, intents, rng)
            own, stays = preference.take(going, axis=0), np.arange(len(going))
            chances = action_chances(site, site.utilities(history, intents), own, history, limits[going])
            if history.steps[0]:
                stays = np.flatnonzero(rng.random(len(going)) >= chances[:, -1])
            actions = np.full(len(going), leave)
            actions[stays] = _click(chances.take(stays, axis=0), rng, lapse)
            yield going, actions, chances, intents
            going, history, intents = going[stays], history.after(actions[stays], stays), intents[stays]


def browse(
    site: BrowsingReward, weights: FloatArray, limits: IntArray, rng: np.random.Generator, lapse: float = 0.0
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the clicks [event], the lengths [session] and the intents [event] of the sessions that ``play`` makes."""
    steps = [
        (going, actions, intents) for going, actions, _, intents in play(site, weights, limits, rng, lapse)
    ]
    session, actions, intents = map(np.concatenate, zip(*steps, strict=True))
    order = np.argsort(session, kind="stable")
    order = order[actions[order] < len(site.pages)]
    return actions[order].astype(np.int8), np.bincount(session) - 1, intents[order].astype(np.int8)


def browsing_policy(env: Any, seed: int = 0) -> Callable[[Mapping[str, Any]], Any]:
    """Return the shopper that the browsing reward assumes, as a policy.

    Args:
        env: A single or vector ``revealed/Shopping-v0`` that runs the browsing reward.
        seed: Of the shopper's choices.
    """
    base, rng = env.unwrapped, np.random.default_rng(seed)
    if (site := getattr(base, "site", None)) is None:
        raise ValueError("This environment does not run the browsing reward: make it with reward='browsing'.")

    def policy(observation: Mapping[str, Any]) -> Any:
        history = observed_history(site.pages, observation)
        utilities = site.utilities(history, np.ravel(observation.get("intent", 0)))
        chances = action_chances(site, utilities, log_preference(base.weights), history, np.inf)
        actions = _click(chances, rng)
        actions[rng.random(len(chances)) < chances[:, -1]] = len(site.pages)
        return actions.reshape(np.shape(observation["page"]))

    return policy


def _click(chances: FloatArray, rng: np.random.Generator, lapse: float = 0.0) -> IntArray:
    """Draw each shopper's page, given that the session goes on."""
    pages = chances[:, :-1] / np.einsum("np->n", chances[:, :-1])[:, None]
    return choice.draw(choice.with_lapses(pages, lapse) if lapse else pages, rng)


@kernel
def _nested_logit(cells: FloatArray, leaving: FloatArray) -> FloatArray:
    """Turn utilities [shopper, action] into chances in place, given each shopper's chance of ``leaving``."""
    pages, flat = range(cells.shape[1] - 1), cells.ravel()
    for i in range(len(cells)):
        top = cells[i, 0]
        for a in pages:
            top = max(top, cells[i, a])
        for a in pages:
            cells[i, a] -= top
    for cell in range(len(flat)):  # in one long loop, which is vectorised
        flat[cell] = exp(flat[cell])
    for i in range(len(cells)):
        total = 0.0
        for a in pages:
            total += cells[i, a]
        for a in pages:
            cells[i, a] *= (1 - leaving[i]) / total
        cells[i, -1] = leaving[i]
    return cells
