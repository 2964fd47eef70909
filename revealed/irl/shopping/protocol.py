"""Running a user's own shopping estimator."""

from dataclasses import replace
from typing import Any

from revealed.envs.shopping.task import ShoppingTask
from revealed.irl.estimators import aligned, run_estimator
from revealed.irl.fit import Fit
from revealed.irl.shopping.fit import ShoppingFit
from revealed.logs.events import ShoppingLog


def fit_with(name: str, log: ShoppingLog, task: ShoppingTask, seed: int) -> ShoppingFit:
    """Run the estimator ``package.module:Name``, and scale each person's weights and any bounds to sum to 1.

    It returns weights [person, page] as an array or a DataFrame, or a ``Fit`` to give intervals.
    """
    result = run_estimator(name, name, log, task, seed)
    given, interval = {"weights": result}, result.interval if isinstance(result, Fit) else Fit.interval
    if isinstance(result, Fit):
        given = {"weights": result.estimates, "lower": result.lower, "upper": result.upper}
    tables = {
        key: aligned(table, name, log, log.pages, "page")
        for key, table in given.items()
        if table is not None or key == "weights"
    }
    try:
        task.checked_weights(tables["weights"].to_numpy())
    except ValueError as error:
        raise ValueError(f"{name} returned estimates that cannot be used: {error}") from error
    scaled: dict[str, Any] = {
        key: table.div(tables["weights"].sum(axis=1), axis=0) for key, table in tables.items()
    }
    return (
        replace(result, **scaled)
        if isinstance(result, ShoppingFit)
        else ShoppingFit(method=name, interval=interval, **scaled)
    )
