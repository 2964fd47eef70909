"""A fit scored against its cohort's truth, beside baselines."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from revealed.agents.model import Model
from revealed.experiments.correlation import column_correlations
from revealed.irl.fit import Fit

PRIOR = "prior"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation:
    """What ``validate`` and ``score`` return. A task's own kind adds its own tables."""

    suffixes: ClassVar[Mapping[str, str]] = {}
    """What ``scores`` calls the baselines, where that is not their name."""

    cohort: Any
    """The simulated people."""
    fit: Any
    """The fit of their log."""
    table: pd.DataFrame
    """Indexed [estimate, score]: the fit first, then the baselines."""
    extras: Mapping[str, float] = field(default_factory=dict)
    """Scores that have no baseline, such as ``coverage``, the share of true values inside the intervals."""
    by_parameter: pd.DataFrame | None = None
    """Each named parameter's ``coverage``, ``correlation``, ``error`` and ``error_prior``."""

    def __repr__(self) -> str:
        return str(self.table.round(4).to_string(index_names=False, na_rep="–"))

    @property
    def coverage(self) -> float:
        """The share of true values inside the fit's intervals; NaN if it has none."""
        return self.extras.get("coverage", np.nan)

    @property
    def scores(self) -> dict[str, float]:
        """The scores, flat: ``l1`` is the fit's, and a suffix names a baseline, as in ``l1_shares``."""
        suffixes = [
            "",
            *(f"_{self.suffixes.get(name, re.sub('[ -]', '_', name))}" for name in self.table.index[1:]),
        ]
        scores = {
            f"{score}{suffix}": float(value)
            for score, column in self.table.items()
            for suffix, value in zip(suffixes, column, strict=True)
            if pd.notna(value) or not suffix
        }
        by_parameter = {} if self.by_parameter is None else self.by_parameter.stack().dropna()
        return (
            scores | dict(self.extras) | {"_".join(key): float(value) for key, value in by_parameter.items()}
        )


def parameter_scores(truth: pd.DataFrame, fit: Fit, model: Model) -> pd.DataFrame:
    """Score the estimates of the parameters that ``truth`` [person, parameter] has, in the same order of people.

    Returns each one's ``coverage`` by the intervals, ``correlation`` with the truth, mean absolute ``error``, and
    ``error_prior``, that of giving everybody the centre of the ``model``'s prior.
    """
    true, found = truth.to_numpy(), fit.estimates[truth.columns].to_numpy()
    guess = pd.Series(model.values(model.centre), model.names)[truth.columns].to_numpy()
    columns = {
        "coverage": np.nan,
        "correlation": column_correlations(true, found),
        "error": np.abs(found - true).mean(axis=0),
        "error_prior": np.abs(guess - true).mean(axis=0),
    }
    if fit.lower is not None and fit.upper is not None:
        lower, upper = fit.lower[truth.columns].to_numpy(), fit.upper[truth.columns].to_numpy()
        columns["coverage"] = ((lower <= true) & (true <= upper)).mean(axis=0)
    return pd.DataFrame(columns, index=pd.Index(truth.columns, name="parameter"))


def score_parameters(cohort: Any, fit: Any) -> Validation:
    """Score a model's parameters, as far as the simulated people have ones of the same names.

    The ``error`` is each parameter's mean absolute error over that of the prior's centre, averaged over them.
    """
    if not fit.people_ids.equals(cohort.truth.index):
        raise ValueError("This fit is not of this cohort: their people differ.")
    truth = cohort.truth[fit.estimates.columns.intersection(cohort.truth.columns)]
    each = parameter_scores(truth, fit, fit.model)
    personal = each[(truth.nunique() > 1).to_numpy()]
    rows = {
        fit.method: {
            "error": (personal["error"] / personal["error_prior"]).mean(),
            "correlation": personal["correlation"].mean(),
        },
        PRIOR: {"error": 1.0, "correlation": 0.0},
    }
    table = pd.DataFrame(rows).T.rename_axis("estimate")
    extras = {"coverage": float(personal["coverage"].mean())}
    return Validation(cohort=cohort, fit=fit, table=table, extras=extras, by_parameter=each)
