"""A fit's draws as ArviZ takes them (docs/groups.md, "Draws")."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from revealed.agents.extras import require
from revealed.core.arrays import FloatArray
from revealed.core.threads import in_threads
from revealed.irl.inference import Posterior
from revealed.irl.inference.draws import PopulationDraw, end_to_end
from revealed.irl.inference.importance import propose

_DRAWN = ("chain", "draw")


def to_arviz(fit: Any, *, people: bool = False, log_likelihood: bool = True, log: Any = None) -> Any:
    """Return a fit's posterior draws as an ``xarray.DataTree``, which ArviZ plots, summarises and compares.

    The group ``posterior`` has a variable for each parameter, with the typical person's value, and ``NAME_spread``.
    ``typical`` has the former together, and ``hyperparameter`` everything on the scale on which it was sampled.
    ``sample_stats`` has ``diverging``. ``log_likelihood`` has each person's ``choices``, with their own parameters
    integrated out, so that ``loo`` leaves out one person. A browsing fit has only one chain of 40 independent draws
    from its normal approximation, with ``typical``, ``spread`` and each term's ``coefficient``. It needs the extra
    ``arviz``.

    Args:
        fit: A fit that was sampled, its ``posterior``, or a browsing fit.
        people: Give each person's ``value`` too, and ``NAME_person``. Fewer of these draws are kept, so all are
            thinned to match.
        log_likelihood: Whether to work that group out, which takes a few times as long as the sampling did. It is
            left out with no log, and where the log is so large that the population was learned from a sample.
        log: The fitted log, a DataFrame or files, for a fit that was saved.
    """
    xarray, posterior = require("xarray", "arviz"), getattr(fit, "posterior", fit)
    if isinstance(posterior, Posterior):
        origin = fit.origin
        log = origin.log if log is None else origin.task.load_test(log, fit.outline, origin.world)
        groups = _sampled(xarray, posterior, people, log if log_likelihood else None)
    elif not hasattr(fit, "approximate_draws"):
        raise ValueError(f"Only a fit made by the sampler has draws to export, and this is {fit!r:.80}.")
    elif people:
        raise ValueError("This fit keeps no draws of people. Sample them with fit_model(fit.model, log).")
    else:
        draws = xarray.Dataset(fit.approximate_draws()).rename(dim_0="draw").expand_dims("chain")
        groups = {"posterior": _with_each(draws, draws["typical"])}
    numbered = {axis: np.arange(groups["posterior"].sizes[axis]) for axis in _DRAWN}
    return xarray.DataTree.from_dict({name: each.assign_coords(numbered) for name, each in groups.items()})


def _sampled(xarray: Any, posterior: Posterior, people: bool, log: Any) -> dict[str, Any]:
    """Return the sampler's draws as a ``Dataset`` for each group."""
    draws, hierarchy, ids = posterior.draws, posterior.hierarchy, {"person": list(posterior.outline.people)}
    if people and not posterior.joint:
        raise ValueError("The people of so large a log are fitted one by one, and their draws are not kept.")
    kept, shape = draws.at[0] if people else slice(None), (*draws.vector.shape[:2], -1)
    by_parameter = (*_DRAWN, "parameter")
    found = xarray.Dataset(
        {
            "typical": (by_parameter, hierarchy.model.values(posterior.typical_scores).reshape(shape)),
            "spread": (by_parameter, posterior.spreads.reshape(shape)),
            "hyperparameter": ((*_DRAWN, "name"), draws.monitored),
        },
        {"parameter": hierarchy.model.names, "name": hierarchy.hyperparameter_names()},
    ).isel(draw=kept)
    if people:
        values = hierarchy.values(draws.all_positions(hierarchy.population.shared))
        found = found.assign(value=((*_DRAWN, "person", "parameter"), values), **ids)
    named = _with_each(found.drop_vars("spread"), found["typical"])
    named = _with_each(named, found["spread"].dropna("parameter"), "_spread")
    groups = {"posterior": _with_each(named, found["value"], "_person") if people else named}
    if draws.diverging is not None:
        groups["sample_stats"] = xarray.Dataset({"diverging": (_DRAWN, draws.diverging[:, kept])})
    if log is not None and posterior.joint:
        choices = (*_DRAWN, "person"), _marginal_log_likelihood(posterior, log, kept)
        groups["log_likelihood"] = xarray.Dataset({"choices": choices}, ids)
    return groups


def _marginal_log_likelihood(posterior: Posterior, log: Any, kept: Any) -> FloatArray:
    """Return log p(a person's choices | the population) [chain, draw, person], by importance sampling at each draw.

    Given their own parameters instead, a person could not be left out: those rest on their choices alone, so the
    importance ratios of ``loo`` would have no variance (Merkle, Furr and Rabe-Hesketh, 2019).
    """
    if not posterior.is_of(log):
        raise ValueError(
            "The log-likelihood is that of the fitted log, and this one has other people or sessions."
        )
    target = posterior.hierarchy.target(log)
    vectors, shares = (each[:, kept] for each in posterior.draws[:2])
    populations = list(map(PopulationDraw, end_to_end(vectors), end_to_end(shares)))
    with threadpool_limits(1):
        found = list(
            in_threads(lambda given: propose(target, given, posterior.quadratic).evidence(), populations)
        )
    return np.reshape(found, (*vectors.shape[:2], -1))


def _with_each(dataset: Any, values: Any, suffix: str = "") -> Any:
    """Add a variable for each parameter of ``values``. A name may hold no slash, and one that is taken gets a ``_``."""
    for at, parameter in enumerate(values["parameter"].values):
        name = f"{parameter}{suffix}".replace("/", "_")
        while name in dataset.variables or name in (*dataset.dims, "value", "person"):
            name += "_"
        dataset = dataset.assign({name: values.isel(parameter=at, drop=True)})
    return dataset
