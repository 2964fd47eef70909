"""Slow, literal versions of what the pooled estimators compute. They use none of the estimators' code."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.special import logit, logsumexp, softmax

from revealed.agents.shopping import choice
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


def soft_value_iteration(task, scaled):
    """Return the policy (counts, steps left) -> [draw, page], for scaled weights [draw, page]."""

    @cache
    def action_values(counts, left):
        rewards = task.rewards(scaled, np.array(counts))
        if left == 1:
            return rewards
        after = np.array(counts) + np.eye(len(counts), dtype=int)
        return rewards + np.column_stack([value(tuple(state), left - 1) for state in after])

    @cache
    def value(counts, left):
        return np.logaddexp.reduce(action_values(counts, left), axis=1)

    return lambda counts, left: np.exp(
        action_values(tuple(counts), left) - value(tuple(counts), left)[:, None]
    )


def lapsing_plans(task, scaled, lapse):
    """The same policy when a lapse's weight, as docs/pooled.md defines it, is added to every click's."""
    pages = scaled.shape[1]

    @cache
    def policy(length):
        views = np.arange(length + 1)[:, None, None]
        terms = np.cumsum(task.rewards(scaled, views - 1) - np.log(np.maximum(views, 1)), axis=0)
        gains = np.sort(np.diff(terms, axis=0).transpose(1, 0, 2).reshape(len(scaled), -1))
        log_x = -gains[:, [-length]]
        for _ in range(12):
            chances = softmax(terms + views * log_x, axis=0)
            mean, square = ((chances * views**power).sum(axis=0) for power in (1, 2))
            log_x -= ((mean.sum(axis=1) - length + 0.5) / (square - mean**2).sum(axis=1))[:, None].clip(-1, 1)
        floor = logit(lapse) - np.log(pages) + np.log(length - 0.5) - log_x
        floored = SimpleNamespace(rewards=lambda *state: np.logaddexp(task.rewards(*state), floor))
        return soft_value_iteration(floored, scaled)

    return lambda counts, left: policy(sum(counts) + left)(counts, left)


def softmax_policy(task, scaled, lapse=0.0):
    return lambda counts, left: choice.with_lapses(choice.softmax(task.rewards(scaled, counts), 1.0), lapse)


def greedy_policy(task, weights, lapse=0.0):
    return lambda counts, left: choice.with_lapses(choice.greedy(task.rewards(weights, counts)), lapse)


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
    own = mean + (own - mean) / np.sqrt(rng.chisquare(3, (2 * draws, 1)) / 3)
    scores = np.log(np.expm1(4 * np.sqrt(1.5))) + rng.normal(0, 3, (2 * draws, 1)) + own
    damping = np.exp(-(((scores - 1.1).clip(max=0) / 0.55) ** 2).sum(axis=1) / 2)
    scores = scores[rng.random(2 * draws) < damping][:draws]
    concentration, outlier = np.logaddexp(0, scores) ** 2 / 16 + 1e-12, rng.random((draws, people, 1)) < 0.05
    shape = np.where(outlier, 1.0, concentration[:, None])
    logs = np.log(rng.gamma(shape + 1)) - rng.exponential(1 / shape)
    return concentration, outlier, np.exp(logs - logsumexp(logs, axis=2, keepdims=True))


def limited(scaled, max_views):
    """θ after the limit on β M max(w)."""
    return scaled / np.hypot(1, scaled.max(axis=-1, keepdims=True) * max_views / 400)


def assert_quantiles(quantiles, shares, effective_draws, draws, weights):
    """Weighted ``draws`` have those ``shares`` below the ``quantiles``, to five of both sides' Monte Carlo errors."""
    for quantile, share in zip(quantiles, shares, strict=True):
        below = draws <= quantile
        own = (weights**2) @ (below - share) ** 2
        error = np.sqrt(own + share * (1 - share) / effective_draws)
        assert (np.abs(weights @ below - share) < 5 * error).all(), (share, weights @ below, error)
