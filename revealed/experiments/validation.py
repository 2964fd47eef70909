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
    def effects(self) -> pd.DataFrame | None:
        """The true effects beside their estimates, if the cohort has the one and the fit the other."""
        return paired_effects(self.cohort, self.fit)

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
        scores |= dict(self.extras) | effect_scores(self.effects)
        return scores | {"_".join(key): float(value) for key, value in by_parameter.items()}


def paired_effects(cohort: Any, fit: Any) -> pd.DataFrame | None:
    """Return the rows of ``cohort.effects`` that ``fit`` estimates, with its ``estimate, lower, upper``."""
    if cohort.effects is None or (found := (fit.posterior or fit).effects) is None:
        return None

    def keyed(table: pd.DataFrame) -> pd.DataFrame:
        """An interaction is the same in any order."""
        terms = (
            sorted(zip(row.label.split(":"), row.level.split(":"), strict=False))
            for row in table.itertuples()
        )
        return table.assign(key=list(map(str, terms)))

    estimates = keyed(found)[["key", "parameter", "estimate", "lower", "upper"]]
    return keyed(cohort.effects).merge(estimates.drop_duplicates(["key", "parameter"])).drop(columns="key")


def effect_scores(table: pd.DataFrame | None) -> dict[str, float]:
    """Score ``paired_effects``. A planted effect is ``detected`` if its interval leaves out 0, on the truth's side."""
    if table is None:
        return {}
    truth, above, below = table["truth"], table["lower"] > 0, table["upper"] < 0
    return {
        "effect_coverage": float(truth.between(table["lower"], table["upper"]).mean()),
        "detected": float(((above & (truth >= 0)) | (below & (truth <= 0)))[table["planted"]].mean()),
        "false_alarms": float((above | below)[truth == 0].mean()),
    }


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
