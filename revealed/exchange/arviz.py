"""A fit's draws as ArviZ takes them."""

from typing import Any

import numpy as np

from revealed.agents.extras import require
from revealed.irl.inference import Posterior


def to_arviz(fit: Any, *, people: bool = False) -> Any:
    """Return a fit's posterior draws as an ``xarray.DataTree``, which ArviZ plots and summarises.

    The group ``posterior`` has the ``typical`` person's values, and every ``hyperparameter`` on the scale on which
    it was sampled. A browsing fit has one chain of 40 independent draws from its normal approximation, of ``typical``,
    ``spread`` and each term's ``coefficient``. It needs the extra ``arviz``.

    Args:
        fit: A fit that was sampled, its ``posterior``, or a browsing fit.
        people: Give each person's ``value`` too. Fewer of these draws are kept, so all are thinned to match.
    """
    xarray, posterior = require("xarray", "arviz"), getattr(fit, "posterior", fit)
    if isinstance(posterior, Posterior):
        draws = _sampled(xarray, posterior, people)
    elif not hasattr(fit, "approximate_draws"):
        raise ValueError(f"Only a fit made by the sampler has draws to export, and this is {fit!r:.80}.")
    elif people:
        raise ValueError("This fit keeps no draws of people. Sample them with fit_model(fit.model, log).")
    else:
        draws = xarray.Dataset(fit.approximate_draws()).rename(dim_0="draw").expand_dims("chain")
    numbered = {axis: np.arange(draws.sizes[axis]) for axis in ("chain", "draw")}
    return xarray.DataTree.from_dict({"posterior": draws.assign_coords(numbered)})


def _sampled(xarray: Any, posterior: Posterior, people: bool) -> Any:
    """Return the sampler's draws as a ``Dataset``."""
    draws, hierarchy, ids = posterior.draws, posterior.hierarchy, posterior.outline.people
    typical = hierarchy.model.values(posterior.typical_scores).reshape(*draws.vector.shape[:2], -1)
    found = xarray.Dataset(
        {
            "typical": (("chain", "draw", "parameter"), typical),
            "hyperparameter": (("chain", "draw", "name"), draws.monitored),
        },
        {"parameter": hierarchy.model.names, "name": hierarchy.hyperparameter_names()},
    )
    if not people:
        return found
    if draws.positions.shape[2] < len(ids):
        raise ValueError("The people of so large a log are fitted one by one, and their draws are not kept.")
    values = hierarchy.values(draws.all_positions(hierarchy.population.shared))
    value = ("chain", "draw", "person", "parameter"), values
    return found.isel(draw=draws.at[0]).assign(value=value, person=list(ids))
