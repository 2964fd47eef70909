"""``revealed consistency``: how stable a person's estimates are from one session to the next."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.options import takes
from revealed.experiments.identity.estimates import (
    Estimates,
    fit_units,
    flat_scores,
    load,
    normal_scores,
    on_one_scale,
)
from revealed.experiments.identity.halves import compare_halves
from revealed.experiments.identity.reliability import correlation_by_gap, intraclass_correlations
from revealed.experiments.identity.settings import LEAST_PEOPLE, ConsistencySettings, PermutationSettings
from revealed.irl.fit import Origin


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Consistency:
    """How alike a person's sessions are, by their estimates and by the task's baseline, such as visit shares."""

    task: Any
    """The ``Task`` whose log it was."""
    table: pd.DataFrame
    """The ICC over all parameters and the measures of ``compare_halves``: a row for the estimates, one for shares."""
    reliability: pd.DataFrame
    """Each page's, parameter's or term's ``icc, lower, upper, icc_mean``, and any ``icc_shares``."""
    by_gap: pd.DataFrame
    """``pairs, correlation, correlation_shares`` of sessions that lie 1, 2, … apart."""
    early: pd.DataFrame
    """The estimates [person, parameter] from the earlier half of each person's sessions."""
    late: pd.DataFrame
    discounted: list[str]
    """The nuisances that the test allows for."""
    left_out: int
    """People with a single session."""
    fits: dict[str, dict[str, Any]]
    """How the three fits ended: ``sessions``, ``early`` and ``late``."""

    def __repr__(self) -> str:
        shown = self.table[["icc", "within", "between", "p_value", "matched", "matched_chance"]].round(3)
        return f"Consistency of {len(self.early):,} people\n{shown.to_string(index_names=False)}"

    @property
    def scores(self) -> dict[str, float]:
        """The table, flat: ``icc`` is that of the estimates, and ``icc_shares`` that of the baseline."""
        return flat_scores(self.table)

    def summary(self) -> dict[str, Any]:
        """The contents of ``summary.json``."""
        return self.scores | {
            "people": len(self.early),
            "people_with_one_session": self.left_out,
            f"{self.reliability.index.name}s": self.reliability.reset_index(),
            "by_gap": self.by_gap.reset_index(),
            "fits": self.fits,
        }


@takes(ConsistencySettings, log="A log, a DataFrame or files, of the kind that task says.")
def consistency(log: Any, **options: Any) -> Consistency:
    """Measure how stable people's rewards or parameters are across their sessions.

    No fit knows which sessions or halves are one person's, so pooling cannot make them agree.
    """
    settings = ConsistencySettings(**options)
    return measure_consistency(load(log, settings), settings)


def measure_consistency(origin: Origin, settings: PermutationSettings) -> Consistency:
    """Do the work of ``consistency`` on a log that is read."""
    task, returning = origin.task, np.diff(origin.log.person_offsets) > 1
    if returning.sum() < LEAST_PEOPLE:
        raise ValueError(
            f"Consistency needs at least {LEAST_PEOPLE} people with two or more sessions, and this log has "
            f"{returning.sum()} among its {len(returning):,} people."
        )
    log = origin.log.select_people(returning)
    person, counts = log.session_person, np.diff(log.person_offsets)
    earlier = 2 * (np.arange(len(person)) - log.person_offsets[person]) < counts[person]
    fits: dict[str, Estimates] = {}

    def fit(name: str, part: Any, unit: Any, **settled: Any) -> Estimates:
        """Each fit has a seed of its own: with the same random numbers, a person's halves would share their noise."""
        fits[name] = fit_units(
            replace(origin, log=part),
            unit,
            seed=3 * settings.seed + len(fits),
            progress=lambda stage, *work: settings.progress(f"{stage} ({name})", *work),
            **settled,
        )
        return fits[name]

    settled, of_halves = fit("sessions", log, np.arange(len(person))).fit["settled"], []
    for name, half in {"early": log.select_sessions(earlier), "late": log.select_sessions(~earlier)}.items():
        unit = half.session_person
        own = task.nuisances(half, unit, fit(name, half, unit, **settled).values)
        of_halves.append(
            normal_scores(pd.DataFrame(own | {"amounts of data": np.bincount(unit, half.lengths)}))
        )
    # A nuisance is summed over the halves. That errs on the safe side: it takes away a little true likeness too.
    nuisances = of_halves[0].add(of_halves[1], fill_value=0)

    def measures(
        name: str, sessions: pd.DataFrame, early: pd.DataFrame, late: pd.DataFrame
    ) -> tuple[Any, ...]:
        """Return a row of the table, each column's reliability, and the correlations by gap."""
        values, first, second = (
            on_one_scale(table, task).to_numpy() for table in (sessions, *early.align(late, "inner", axis=1))
        )
        icc = intraclass_correlations(values, counts)
        overall = icc.iloc[-1].rename({"lower": "icc_lower", "upper": "icc_upper"})
        row = {
            "features": name,
            **overall,
            **compare_halves(first, second, nuisances, settings, name),
        }
        return row, icc[:-1].set_axis(sessions.columns), correlation_by_gap(values, person)

    ours, reliability, by_gap = measures(task.estimates_name, *(each.values for each in fits.values()))
    theirs, of_shares, gaps = measures(task.baseline_name, *(each.baseline for each in fits.values()))
    if of_shares.index.equals(reliability.index):
        reliability["icc_shares"] = of_shares["icc"]
    return Consistency(
        task=task,
        table=pd.DataFrame([ours, theirs]).set_index("features"),
        reliability=reliability,
        by_gap=by_gap.assign(correlation_shares=gaps["correlation"]),
        early=fits["early"].values.set_axis(log.people),
        late=fits["late"].values.set_axis(log.people),
        discounted=list(nuisances),
        left_out=int((~returning).sum()),
        fits={name: each.fit for name, each in fits.items()},
    )
