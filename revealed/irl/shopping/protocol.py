"""What a user's own shopping estimator has to be."""

from typing import Protocol

import pandas as pd
from numpy.typing import ArrayLike

from revealed.envs.shopping.task import ShoppingTask
from revealed.irl.shopping.fit import ShoppingFit, per_person
from revealed.logs.events import ShoppingLog


class ShoppingEstimator(Protocol):
    """An estimator for ``--method package.module:Name``."""

    def fit(self, log: ShoppingLog, task: ShoppingTask, seed: int, /) -> ShoppingFit | ArrayLike:
        """Return weights [person, page] as an array or DataFrame, or a ``ShoppingFit`` to give intervals."""


def fit_with(
    estimator: ShoppingEstimator, name: str, log: ShoppingLog, task: ShoppingTask, seed: int
) -> ShoppingFit:
    """Run ``estimator``, check what it returns, and scale each person's weights to sum to 1."""
    if not hasattr(estimator, "fit"):
        raise ValueError(f"{name} is no estimator: it has no method fit(log, task, seed).")
    result = estimator.fit(log, task, seed)
    if isinstance(result, ShoppingFit):
        return result
    weights: ArrayLike = result
    if isinstance(result, pd.DataFrame) and set(result.index) == set(log.people):
        weights = result.loc[log.people]
    try:
        array = task.checked_weights(weights)
    except ValueError as error:
        raise ValueError(f"{name} returned weights that cannot be used: {error}") from error
    if array.shape != (wanted := (len(log.people), len(log.pages))):
        raise ValueError(f"{name} returned weights of shape {array.shape}, not (people, pages) = {wanted}.")
    return ShoppingFit(
        method=name, weights=per_person(log, array), converged=None, stop_reason="the estimator does not say"
    )
