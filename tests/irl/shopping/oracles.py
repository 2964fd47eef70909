"""Slow, literal versions of what the pooled estimators compute. They use none of the estimators' code."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.special import logit, logsumexp, softmax

from revealed.envs.shopping.task import PAGES, ShoppingTask
from revealed.logs.events import ShoppingLog


def make_log(people, pages=3):
    """A log from each person's list of sessions."""
    sessions = [session for person in people for session in person]
    owners = [number for number, person in enumerate(people) for _ in person]
    return ShoppingLog.from_arrays(PAGES[:pages], np.concatenate(sessions), list(map(len, sessions)), owners)


def make_task(pages=3, max_views=4):
    return ShoppingTask(PAGES[:pages], max_views)


def sessions_of(log, person):
    sessions = np.split(log.clicks, log.offsets[1:-1])
    return sessions[log.person_offsets[person] : log.person_offsets[person + 1]]


def soft_values(task, scaled):
    """Return the soft value (counts, steps left) -> [draw], for scaled weights [draw, page]."""

    @cache
    def value(counts, left):
        if not left:
            return np.zeros(len(scaled))
        return np.logaddexp.reduce(action_values(task, scaled, value, counts, left), axis=1)

    return value


def action_values(task, scaled, value, counts, left):
    after = np.array(counts) + np.eye(len(counts), dtype=int)
    later = np.column_stack([value(tuple(state), left - 1) for state in after])
    return task.rewards(scaled, np.array(counts)) + later


def soft_value_iteration(task, scaled):
    """Return the policy (counts, steps left) -> [draw, page]."""
    value = soft_values(task, scaled)
    return lambda counts, left: softmax(action_values(task, scaled, value, counts, left), axis=1)


def lapsing_plans(task, scaled, lapse):
    """The same policy when a lapse's weight, as docs/pooled.md defines it, is added to every click's."""
    pages = scaled.shape[1]

    @cache
    def policy(length):
        plain, start = soft_values(task, scaled), (0,) * pages
        last_click = plain(start, length) - plain(start, length - 1)
        floor = logit(lapse) - np.log(pages) + last_click[:, None]
        floored = SimpleNamespace(rewards=lambda *state: np.logaddexp(task.rewards(*state), floor))
        return soft_value_iteration(floored, scaled)

    return lambda counts, left: policy(sum(counts) + left)(counts, left)


def softmax_policy(task, scaled, lapse=0.0):
    return lambda counts, left: (
        (1 - lapse) * softmax(task.rewards(scaled, counts), axis=1) + lapse / len(counts)
    )


def greedy_policy(task, weights, lapse=0.0):
    def policy(counts, left):
        rewards = task.rewards(weights, counts)
        best = rewards == rewards.max(axis=1, keepdims=True)
        return (1 - lapse) * best / best.sum(axis=1, keepdims=True) + lapse / len(counts)

    return policy


def policies(policy, sessions, pages):
    """Yield each click with the probabilities [draw, page] that it was chosen from."""
    for session in sessions:
        counts = np.zeros(pages, dtype=int)
        for step, click in enumerate(session):
            yield click, policy(counts, len(session) - step)
            counts[click] += 1


def log_likelihood(policy, sessions, pages):
    with np.errstate(divide="ignore"):
        return sum(np.log(chances[:, click]) for click, chances in policies(policy, sessions, pages))


def importance(log_likelihoods):
    return np.exp(log_likelihoods - logsumexp(log_likelihoods))


def weights_prior(rng, draws, people, pages):
    """From the documented prior: concentrations [draw, page], who is an outlier, and weights [draw, person, page]."""
    own = rng.normal(0, 1.6, (2 * draws, pages))
    mean = own.mean(axis=1, keepdims=True)
    parts = rng.normal(mean, 3), own - mean
    common, own = (each / np.sqrt(rng.chisquare(3, (2 * draws, 1)) / 3) for each in parts)
    scores = np.log(np.expm1(4 * np.sqrt(1.5))) + common + own
    damping = np.exp(-(((scores - 1.1).clip(max=0) / 0.55) ** 2).sum(axis=1) / 2)
    scores = scores[rng.random(2 * draws) < damping][:draws]
    concentration, outlier = np.logaddexp(0, scores) ** 2 / 16 + 1e-12, rng.random((draws, people, 1)) < 0.05
    shape = np.where(outlier, 1.0, concentration[:, None])
    logs = np.log(rng.gamma(shape + 1)) - rng.exponential(1 / shape)
    return concentration, outlier, np.exp(logs - logsumexp(logs, axis=2, keepdims=True))


def limited(scaled, max_views):
    """θ after the limit on β M max(w), in the memory order that makes sums over pages quick."""
    scaled = np.asfortranarray(scaled)
    return scaled / np.hypot(1, scaled.max(axis=-1, keepdims=True) * max_views / 400)


def assert_quantiles(quantiles, shares, effective_draws, draws, weights):
    """Weighted ``draws`` have those ``shares`` below the ``quantiles``, to five of both sides' Monte Carlo errors."""
    for quantile, share in zip(quantiles, shares, strict=True):
        below = draws <= quantile
        own = (weights**2) @ (below - share) ** 2
        error = np.sqrt(own + share * (1 - share) / effective_draws)
        assert (np.abs(weights @ below - share) < 5 * error).all(), (share, weights @ below, error)
