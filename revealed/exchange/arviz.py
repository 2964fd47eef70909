"""A fit's draws as ArviZ takes them."""

from typing import Any

import numpy as np

from revealed.agents.extras import require
from revealed.agents.shopping.browsing_terms import TERM_KEYS, term_table
from revealed.irl.inference import Posterior
from revealed.irl.shopping.browsing.fit import BrowsingFit


def to_arviz(fit: Any, *, people: bool = False) -> Any:
    """Return a fit's posterior draws as an ``xarray.DataTree``, which ArviZ plots and summarises.

    The group ``posterior`` has the ``typical`` person's values, and every ``hyperparameter`` on the scale on which
    it was sampled. A browsing fit has one chain of 40 independent draws from its normal approximation, of ``typical``,
    ``spread`` and each term's ``coefficient``. It needs the extra ``arviz``.

    Args:
        fit: A fit that was sampled, its ``posterior``, or a browsing fit.
        people: Give each person's ``value`` too. Fewer of these draws are kept, so all are thinned to match.
    """
    if isinstance(fit, BrowsingFit):
        if people:
            raise ValueError(
                "A browsing fit keeps no draws of people. Sample them with fit_model(fit.model, log)."
            )
        return _browsing_draws(fit)
    posterior = fit if isinstance(fit, Posterior) else getattr(fit, "posterior", None)
    if not isinstance(posterior, Posterior):
        raise ValueError(f"Only a fit made by the sampler has draws to export, and this is {fit!r:.80}.")
    xarray = require("xarray", "arviz")
    draws, hierarchy = posterior.draws, posterior.hierarchy
    typical = hierarchy.model.values(posterior.typical_scores).reshape(*draws.vector.shape[:2], -1)
    kept = draws.at[0] if people else slice(None)
    variables: dict[str, Any] = {
        "typical": (("chain", "draw", "parameter"), typical[:, kept]),
        "hyperparameter": (("chain", "draw", "name"), draws.monitored[:, kept]),
    }
    coordinates: dict[str, Any] = {
        "parameter": hierarchy.model.names,
        "name": hierarchy.hyperparameter_names(),
    }
    if people:
        if draws.positions.shape[2] < len(posterior.outline.people):
            raise ValueError(
                "The people of so large a log are fitted one by one, and their draws are not kept."
            )
        values = hierarchy.values(draws.all_positions(hierarchy.population.shared))
        variables["value"] = ("chain", "draw", "person", "parameter"), values
        coordinates["person"] = list(posterior.outline.people)
    chains, count = typical[:, kept].shape[:2]
    coordinates |= {"chain": np.arange(chains), "draw": np.arange(count)}
    return xarray.DataTree.from_dict({"posterior": xarray.Dataset(variables, coordinates)})


def _browsing_draws(fit: BrowsingFit) -> Any:
    xarray, (mean, spread) = require("xarray", "arviz"), fit.estimate.tastes.moments
    deviations, terms = fit.deviations, fit.terms.query("term != 'page'")
    tables = map(term_table, deviations.sites(fit.estimate.layout))
    moves = np.array([terms[TERM_KEYS].merge(table, "left")["coefficient"] for table in tables])
    variables = {
        "typical": (("draw", "parameter"), fit.model.values(mean + deviations.tables[:, 0])),
        "spread": (("draw", "parameter"), spread * np.exp(deviations.log_spreads)),
        "coefficient": (("draw", "row"), terms["coefficient"].to_numpy() + moves),
    }
    coordinates = {
        "draw": np.arange(len(moves)),
        "parameter": list(fit.model.pages),
        "row": terms.index.to_numpy(),
    }
    draws = xarray.Dataset(variables, coordinates).expand_dims(chain=[0])
    return xarray.DataTree.from_dict({"posterior": draws})
