"""Maximising the conditional log-likelihood plus ``strength · Σ centre · log p``, by L-BFGS on the logits."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import softmax

from revealed.agents.belief.latent import BeliefModel
from revealed.core.arrays import FloatArray
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.likelihood import Likelihood
from revealed.logs.sequences import Sequences

_WINDOW = 5
"""The search has settled when this many iterations together gain less than the tolerance."""

_SEEN = 0.05
"""Roughly the share of the information about a hidden move that the actions keep. It only scales the search."""


class Prior(NamedTuple):
    """A Dirichlet prior: ``strength`` imagined visits to each row, spread as in ``centre``."""

    centre: BeliefModel
    strength: float


class Ascent(NamedTuple):
    """Where a search ended, and under which prior."""

    likelihood: Likelihood
    prior: Prior
    objective: float
    iterations: int
    converged: bool

    @property
    def model(self) -> BeliefModel:
        return self.likelihood.model


def ascend(
    task: BeliefTask,
    trials: Sequences,
    start: BeliefModel,
    prior: Prior,
    tolerance: float,
    max_iterations: int,
    *,
    tied: bool = True,
) -> Ascent:
    """Climb from ``start``. ``tolerance`` is in nats. Unless ``tied``, the policy is a free parameter too."""
    first = latest = Likelihood(task, start)
    rows, counts = [*start, first.policy][: 2 if tied else 3], first.expect(trials)[1]
    imagined = [*(prior.strength * table for table in prior.centre), np.ones_like(first.policy)]
    origin, cuts = np.log(_flat(rows).clip(1e-9)), np.cumsum([table.size for table in rows])
    pseudo_counts = _flat(imagined)[: cuts[-1]]
    scale = preconditioner(_flat([counts.moves, counts.emitted, counts.choices])[: cuts[-1]], pseudo_counts)

    def unpack(point: FloatArray) -> tuple[list[FloatArray], Likelihood]:
        nonlocal latest
        logits = np.split((origin + scale * point).clip(-100, 100), cuts[:-1])
        found = [
            softmax(part.reshape(table.shape), axis=-1) for part, table in zip(logits, rows, strict=True)
        ]
        latest = Likelihood(
            task, BeliefModel(*found[:2]), policy=None if tied else found[2], guess=latest.values
        )
        return found, latest

    def loss(point: FloatArray) -> tuple[float, FloatArray]:
        found, likelihood = unpack(point)
        total, counts = likelihood.expect(trials)
        in_logs = map(np.add, [*likelihood.gradient(counts), counts.choices], imagined)
        in_logits = (
            own - table * own.sum(axis=-1, keepdims=True) for table, own in zip(found, in_logs, strict=False)
        )
        return -total - float(pseudo_counts @ np.log(_flat(found))), -scale * _flat(in_logits)

    history: list[float] = []

    def settled() -> bool:
        return len(history) > _WINDOW and history[-1 - _WINDOW] - history[-1] < tolerance

    def watch(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)
        if settled():
            raise StopIteration

    options = {"maxiter": max_iterations, "maxfun": 20 * max_iterations, "maxcor": 20, "ftol": 0}
    end = minimize(loss, 0 * scale, jac=True, method="L-BFGS-B", callback=watch, options=options)
    converged = end.nit < max_iterations and (settled() or np.abs(end.jac).max() < 1e-3)
    return Ascent(unpack(end.x)[1], prior, -end.fun, end.nit, bool(converged))


def preconditioner(counts: FloatArray, pseudo_counts: FloatArray) -> FloatArray:
    """Return the rough standard error of each logit, which is the search's unit for it."""
    return (_SEEN * counts + pseudo_counts + 0.1) ** -0.5


def _flat(tables: Iterable[FloatArray]) -> FloatArray:
    return np.concatenate([*tables], axis=None)
