"""Planting effects in any cohort, and giving it other sessions (docs/power.md).

The cohort's people play again, with each unconstrained parameter shifted by its coefficients times the session's
centred labels. The coefficients are solved for, so that the typical person's effects have the sizes that were asked.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import root

from revealed.agents.cohort import Cohort, Sessions
from revealed.agents.model import Parameter, Weight
from revealed.agents.settings import LABELS, Effects, Term, parse_effects
from revealed.core.arrays import FloatArray
from revealed.core.checks import check_count
from revealed.core.ranges import joined_ranges
from revealed.logs.events import numbered_keys

AGES = 20, 60
MAX_EVENTS = 20_000_000


def plant(
    cohort: Cohort,
    effects: Effects,
    seed: int,
    *,
    labels: Collection[str] = (),
    sessions: int | None = None,
    steps: int | None = None,
) -> Cohort:
    """Return ``cohort`` with these ``effects``, and with further ``labels`` that have none.

    With ``sessions`` or ``steps``, everybody has so many.
    """
    sizes, rng = parse_effects(effects), np.random.default_rng([seed, 6])
    names = [name for name in LABELS if name in labels or any(name in term for _, term in sizes)]
    if not names and sessions is None and steps is None:
        return cohort
    (parameters, own), plan = cohort.by_session(), _sessions(cohort, sessions, steps)
    values = _labels(plan, rng)[names]
    for name in values.columns[values.nunique() < 2]:
        raise ValueError(
            f"{name} needs two {'sessions a person' if name == 'condition' else 'people'} or more."
        )
    people = pd.DataFrame(own).groupby(cohort.log.session_person).mean().to_numpy()
    planted = _Planted(cohort, parameters, people, values.groupby(plan.person).mean().mean(), {}).solved(
        sizes
    )
    shifts = planted.shifts(values)
    on_average = pd.DataFrame(shifts).groupby(plan.person).mean().to_numpy()
    played = cohort.played_again(
        planted.shifted(people, on_average), planted.shifted(own[plan.like], shifts), plan, rng
    )

    old, lengths = cohort.log, played.log.lengths
    for name in values.columns.drop("age", errors="ignore"):
        values[name] = pd.Categorical.from_codes(values[name], ["a", "b"])
    kept = old.table[old.labels].iloc[old.offsets[plan.like]].reset_index(drop=True).assign(**values)
    keys = numbered_keys(lengths, plan.person)
    table = played.log.table.assign(
        person=keys["person"].cat.rename_categories(list(old.people)),
        session=keys["session"],
        **{name: column.array.repeat(lengths) for name, column in kept.items()},
    )
    return replace(played, log=replace(played.log, table=table), effects=planted.table() if names else None)


class _Planted(NamedTuple):
    """People with these values [person, parameter], and the ``coefficients`` of labels about their ``means``."""

    cohort: Cohort
    parameters: Sequence[Parameter]
    people: FloatArray
    means: pd.Series
    coefficients: Mapping[tuple[str, Term], float]

    def shifts(self, labels: pd.DataFrame) -> FloatArray:
        """Return what ``labels`` [row, label] add to the unconstrained parameters [row, parameter]."""
        shifts, names = np.zeros((len(labels), len(self.parameters))), [each.name for each in self.parameters]
        for (name, term), coefficient in self.coefficients.items():
            shifts[:, names.index(name)] += coefficient * (labels - self.means)[list(term)].prod(axis=1)
        return shifts

    def shifted(self, values: FloatArray, shifts: FloatArray) -> FloatArray:
        """Return ``values`` [row, parameter] after ``shifts``. A weight moves in its logarithm, at the others' cost."""
        moved, weights = values.copy(), [isinstance(each, Weight) for each in self.parameters]
        for at in np.flatnonzero(shifts.any(axis=0)).tolist():
            link = Parameter("", 1.0, 0) if weights[at] else self.parameters[at]
            with np.errstate(divide="ignore"):
                moved[:, at] = link.value(link.score(values[:, at]) + shifts[:, at])
        moved[:, weights] /= moved[:, weights].sum(axis=1, keepdims=True)
        return moved

    def effect(self, term: Term) -> pd.Series:
        """Return the typical person's difference in each label of ``term``, with the others at their means."""
        corners = pd.DataFrame(product([0, 1], repeat=len(term)), columns=list(term))
        rows = corners.reindex(columns=self.means.index).fillna(self.means)
        if "age" in term:
            rows["age"] += self.means["age"] - 0.5
        typical = [self.cohort.typical(self.shifted(self.people, shift[None])) for shift in self.shifts(rows)]
        signs = (2 * corners - 1).prod(axis=1).to_numpy()
        return pd.Series(signs @ typical, [each.name for each in self.parameters])

    def solved(self, sizes: Mapping[tuple[str, Term], float]) -> "_Planted":
        """Find the coefficients that give effects of these ``sizes``."""
        personal = [each.name for each in self.parameters if not each.shared]
        for name in {name for name, _ in sizes} - set(personal):
            raise ValueError(
                f"An effect needs a parameter in which these people can differ, and {name!r} is none. They have "
                f"{', '.join(personal) or 'no named ones'}."
            )
        if not sizes:
            return self

        def at(coefficients: FloatArray) -> _Planted:
            return self._replace(coefficients=dict(zip(sizes, coefficients, strict=True)))

        def misses(coefficients: FloatArray) -> list[float]:
            found = at(coefficients)
            return [found.effect(term)[[name]].iloc[0] - size for (name, term), size in sizes.items()]

        found = root(misses, np.zeros(len(sizes)), method="lm")
        for ((name, term), size), miss in zip(sizes.items(), found.fun, strict=True):
            if not abs(miss) <= 1e-6 * abs(size) + 1e-12:
                usual = self.cohort.typical(self.people)[[each.name for each in self.parameters].index(name)]
                raise ValueError(
                    f"An effect of {size:g} of {':'.join(term)} is out of reach for {name}, whose typical value is "
                    f"{usual:.3g}. Sizes are in the parameter's own units."
                )
        return at(found.x)

    def table(self) -> pd.DataFrame:
        """Return ``true_effects.csv``: every term of the labels, for each parameter that is not shared."""
        names, personal = list(self.means.index), [not each.shared for each in self.parameters]
        terms = (term for count in range(len(names)) for term in combinations(names, count + 1))
        rows = [
            (":".join(term), ":".join(LABELS[label] for label in term), name, round(size, 12) + 0.0)
            for term in terms
            for name, size in self.effect(term)[personal].items()
        ]
        table = pd.DataFrame(rows, columns=["label", "level", "parameter", "truth"])
        asked = [(name, ":".join(term)) for name, term in self.coefficients]
        return table.assign(planted=[(row.parameter, row.label) in asked for row in table.itertuples()])


def _sessions(cohort: Cohort, count: int | None, steps: int | None) -> Sessions:
    """Give each person so many sessions, which go round their own again, of so many ``steps``."""
    for name, value in {"sessions": count, "steps": steps}.items():
        check_count(name, 1 if value is None else value, 1, 100_000)
    offsets, own = cohort.log.person_offsets, np.diff(cohort.log.person_offsets)
    counts = np.full_like(own, count) if count else own
    check_count(
        "people × sessions × steps", int(counts.sum() * (steps or cohort.log.lengths.mean())), 1, MAX_EVENTS
    )
    person = np.arange(len(counts)).repeat(counts)
    return Sessions(person, offsets[person] + joined_ranges(0 * counts, counts) % own[person], steps)


def _labels(plan: Sessions, rng: np.random.Generator) -> pd.DataFrame:
    """Return each session's labels. Every other person is in group b, and their later sessions in condition b."""
    counts = np.bincount(plan.person)
    return pd.DataFrame(
        {
            "group": plan.person % 2,
            "age": rng.uniform(*AGES, len(counts)).round(2)[plan.person],
            "condition": 2 * joined_ranges(0 * counts, counts) // counts[plan.person],
        }
    )
