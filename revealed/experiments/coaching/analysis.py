"""Which of each person's weights differ from a reference, what that costs, and where (docs/coaching.md).

By the performance difference lemma (Kakade and Langford, 2002), the return that a policy π loses against a reference is

    J(π_ref) − J(π) = E_π Σ_t γ^t Σ_a (π_ref(a | s_t) − π(a | s_t)) Q_ref(s_t, a)

The states s_t are the person's own, so the sum is taken over their logged rows, and it splits by situation.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.intervals import bounds_of_few, critical_value
from revealed.core.notebook import as_html
from revealed.experiments.coaching.settings import FILES, CoachingSettings

DRAWS = 400


class Reference(NamedTuple):
    """What a task supplies: a reference reward, and how its policy and people's choose in the logged states."""

    weights: FloatArray
    """Indexed [term], with the terms that the fit holds at 0 held there too."""
    discount: float
    choices: pd.DataFrame
    """A row for each ``action`` that was open at each ``event`` of the log: the ``situation``, the person's
    ``chance`` of taking it, the ``reference_chance``, and its ``value`` Q_ref."""


@dataclass(frozen=True, eq=False, repr=False)
class Coaching:
    """How people differ from a reference. A cost is discounted reference reward lost in a session."""

    reference: pd.Series
    """The reference reward, indexed [term]."""
    people: pd.DataFrame
    """``person, expert, cost, scale``, costliest first. ``scale`` is the multiple of the reference nearest to their
    reward: their rationality, if they want the same things."""
    weights: pd.DataFrame
    """``person, term, difference, lower, upper, z, differs`` for all but experts, each person's clearest first."""
    situations: pd.DataFrame
    """``person, situation, visits, cost, does, instead_of, chance, reference_chance`` for all but experts, each
    person's costliest first. The chances are those of the action ``instead_of``."""

    def __repr__(self) -> str:
        return f"<Coaching>\n{self.overview.round(3).to_string(index=False, max_rows=30)}"

    def _repr_html_(self) -> str:
        return as_html("Coaching, costliest first.", self.overview)

    @property
    def overview(self) -> pd.DataFrame:
        """For all but experts: the ``cost``, the weights that are ``too_high`` and ``too_low``, and the worst place."""
        table = self.people.loc[~self.people["expert"], ["person", "cost"]]
        named = self.weights.query("differs")
        for name, side in (("too_high", named["z"] > 0), ("too_low", named["z"] < 0)):
            table[name] = table["person"].map(
                named[side].groupby("person")["term"].agg(", ".join).to_dict().get
            )
        worst = self.situations.query("cost > 0").drop_duplicates("person")
        table = table.merge(worst[["person", "situation", "does", "instead_of"]], how="left")
        return table.fillna(dict.fromkeys(table.columns[2:], ""))

    def files(self) -> dict[str, pd.DataFrame]:
        """The tables that the command line writes, by file name."""
        return dict(zip(FILES, (self.people, self.weights, self.situations), strict=True))


def coach(fit: Any, settings: CoachingSettings) -> Coaching:
    """Compare the people of ``fit``, which has ``draws`` and ``unidentified``, with the reference of ``settings``."""
    if not settings.coaches:
        raise ValueError("Coaching needs a reference: give experts or reference_reward.")
    check_intents(len(fit.intents or ()))
    estimates, people = fit.estimates, fit.people_ids
    if len(people) > 1 and estimates.nunique().max() == 1:
        raise ValueError("Coaching needs each person's own reward, and this fit has one for everybody.")
    experts, given = settings.find_experts(fit.log), settings.find_weights(list(estimates))
    reference = fit.origin.task.reference(fit, given and np.array(given), experts)

    known = ~estimates.columns.isin(fit.unidentified)
    draws = fit.draws(DRAWS)[..., known]
    centre = draws[:, experts].mean(axis=1, keepdims=True) if experts.any() else reference.weights[known]
    scale, columns = differences(draws, centre, experts, fit.interval)
    index = pd.MultiIndex.from_product([people[~experts], estimates.columns[known]], names=["person", "term"])
    weights = pd.DataFrame({name: each[~experts].ravel() for name, each in columns.items()}, index)
    weights = weights.sort_values("z", key=abs, ascending=False).reset_index()

    situations = costs(fit.log, reference)
    cost = situations.groupby("person")["cost"].sum().reindex(people)
    table = pd.DataFrame({"expert": experts, "cost": cost, "scale": scale}, people)
    situations = situations[situations["person"].isin(people[~experts])].sort_values("cost", ascending=False)
    return Coaching(
        pd.Series(reference.weights, estimates.columns, name="weight"),
        table.sort_values("cost", ascending=False).reset_index(),
        *(each.sort_values("person", kind="stable", ignore_index=True) for each in (weights, situations)),
    )


def check_intents(intents: object) -> None:
    if isinstance(intents, int) and intents > 1:
        raise ValueError(
            f"Coaching needs one reward for each person, not {intents} intents: fit with intents 1."
        )


def differences(
    draws: FloatArray, centre: FloatArray, experts: BoolArray, interval: float
) -> tuple[FloatArray, dict[str, Any]]:
    """Return each person's scale, and the columns [person, term] of ``Coaching.weights``.

    ``draws`` [draw, person, term] are joint with the reference ``centre``. A gap is standardised by its posterior
    variance plus the variance between experts. That is done for the plain gap, and for the residual of a weighted
    regression on the reference, which rationality cannot move. ``z`` is the smaller, or 0 if their signs differ.
    """

    def standardised(gap: FloatArray) -> FloatArray:
        spread = gap[:, experts].var(axis=1, ddof=1).mean(axis=0) if experts.sum() > 1 else 0
        return np.asarray(gap.mean(axis=0) / np.sqrt(gap.var(axis=0) + spread))

    gap = draws - centre
    with np.errstate(divide="ignore", invalid="ignore"):  # an estimator may give no draws but its estimate
        weighted = centre / draws.var(axis=(0, 1))
        scale = np.vecdot(draws, weighted) / np.vecdot(centre, weighted)
        # Nobody has a negative rationality: someone who wants the opposite differs in their weights.
        plain, residual = standardised(gap), standardised(draws - np.fmax(scale, 0)[..., None] * centre)
        z = np.median([plain, residual, np.zeros_like(plain)], axis=0) * (draws.shape[2] > 1)
    lower, upper = bounds_of_few(gap, interval) if len(gap) > 1 else np.nan * gap[[0, 0]]
    columns = {"difference": gap.mean(axis=0), "lower": lower, "upper": upper, "z": z}
    return scale.mean(axis=0), columns | {"differs": np.abs(z) > critical_value(interval)}


def costs(log: Any, reference: Reference) -> pd.DataFrame:
    """Return ``Coaching.situations`` for everybody: the lemma's sum, by person and situation."""
    choices, keys = reference.choices, ["person", "situation"]
    event = choices["event"].to_numpy()
    session = np.searchsorted(log.offsets, event, "right") - 1
    person, weight = log.session_person[session], reference.discount ** log.positions[event]
    share = 1 / np.bincount(log.session_person[np.unique(session)])[person]
    excess = (choices["chance"] - choices["reference_chance"]) * weight
    rows = choices.assign(person=person, visits=share, cost=-share * excess * choices["value"], excess=excess)
    actions = rows.groupby([*keys, "action"], observed=True).agg(
        dict.fromkeys(["visits", "cost", "excess"], "sum")
        | dict.fromkeys(["chance", "reference_chance"], "mean")
    )
    places = actions.sort_values("excess").reset_index().groupby(keys, observed=True)
    table = places.agg(
        visits=("visits", "max"),
        cost=("cost", "sum"),
        does=("action", "last"),
        instead_of=("action", "first"),
        chance=("chance", "first"),
        reference_chance=("reference_chance", "first"),
    ).reset_index()
    return table.assign(person=log.people[table["person"]]).astype(
        dict.fromkeys(["situation", "does", "instead_of"], str)
    )
