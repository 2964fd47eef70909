"""``revealed consistency``: how stable a person's estimates are from one session to the next."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.options import takes
from revealed.core.progress import Progress
from revealed.experiments.identity.decisiveness import decisiveness
from revealed.experiments.identity.estimates import Kind, Log, fit_units, read_log
from revealed.experiments.identity.halves import Agreement, compare_halves
from revealed.experiments.identity.reliability import correlation_by_gap, intraclass_correlations
from revealed.experiments.identity.settings import LEAST_PEOPLE, ConsistencySettings
from revealed.logs.events import ShoppingLog
from revealed.logs.reading import Source


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Consistency:
    """How alike a person's sessions are, by recovered weights and by raw visit shares.

    For a belief log, read fitted parameters for weights, parameter for page, and choice rates for visit shares.
    """

    kind: Kind
    table: pd.DataFrame
    """The ICC over all pages and the fields of ``Agreement``: a row for the weights, and one for shares."""
    reliability: pd.DataFrame
    """Each page's ``icc, lower, upper, icc_mean`` and ``icc_shares``."""
    by_gap: pd.DataFrame
    """``pairs, correlation, correlation_shares`` of sessions that lie 1, 2, … apart."""
    early: pd.DataFrame
    """The weights [person, page] from the earlier half of each person's sessions."""
    late: pd.DataFrame
    left_out: int
    """People with a single session."""
    fits: dict[str, dict[str, Any]]
    """The summaries of the three fits: ``sessions``, ``early`` and ``late``."""

    def __repr__(self) -> str:
        shown = self.table[["icc", "within", "between", "p_value", "matched", "matched_chance"]].round(3)
        return f"Consistency of {len(self.early):,} people\n{shown.to_string(index_names=False)}"

    @property
    def scores(self) -> dict[str, float]:
        """The table, flat: ``icc`` is that of the weights, and ``icc_shares`` that of visit shares."""
        scores = {**self.table.iloc[0], **self.table.iloc[1].add_suffix("_shares")}
        return {name: float(value) for name, value in scores.items()}

    def summary(self) -> dict[str, Any]:
        return self.scores | {
            "people": len(self.early),
            "people_with_one_session": self.left_out,
            f"{self.kind.column}s": self.reliability.reset_index(),
            "by_gap": self.by_gap.reset_index(),
            "fits": self.fits,
        }


@takes(
    ConsistencySettings,
    log="A log, a DataFrame or files. It is a belief log if task is given, and otherwise a shopping log.",
)
def consistency(log: Log | Source, **options: Any) -> Consistency:
    """Measure how stable people's weights or parameters are across their sessions.

    No fit knows which sessions or halves are one person's, so pooling cannot make them agree.
    """
    settings = ConsistencySettings(**options)
    permutations, seed, progress = settings.permutations, settings.seed, settings.progress
    log, kind = read_log(log, settings)
    returning = np.diff(log.person_offsets) > 1
    if returning.sum() < LEAST_PEOPLE:
        raise ValueError(
            f"Consistency needs at least {LEAST_PEOPLE} people with two or more sessions, and this log has "
            f"{returning.sum()} among its {len(returning):,} people."
        )
    log = log.select_people(returning)
    person, counts = log.session_person, np.diff(log.person_offsets)
    earlier = 2 * (np.arange(len(person)) - log.person_offsets[person]) < counts[person]
    # Each fit has a seed of its own: with the same random numbers, a person's halves would share their noise.
    sessions = fit_units(log, np.arange(len(person)), settings, 3 * seed, _staged(progress, "sessions"))
    settings = settings.as_fitted(sessions.fit)
    early = fit_units(log, np.where(earlier, person, -1), settings, 3 * seed + 1, _staged(progress, "early"))
    late = fit_units(log, np.where(earlier, -1, person), settings, 3 * seed + 2, _staged(progress, "late"))

    nuisances, rows, by_column, by_gap = _nuisances(log, earlier, seed), {}, [], []
    for name, single, first, second in (
        (kind.estimates, sessions.values, early.values, late.values),
        (kind.baseline, sessions.baseline, early.baseline, late.baseline),
    ):
        halves = map(kind.scaled, first.align(second, "inner", axis=1))
        agreement = compare_halves(
            next(halves), next(halves), nuisances, permutations, seed, f"Testing {name}", progress
        )
        correlations = intraclass_correlations(kind.scaled(single), counts)
        rows[name] = _row(correlations, agreement)
        by_column.append(correlations.iloc[:-1].set_axis(single.columns))
        by_gap.append(correlation_by_gap(kind.scaled(single), person))
    reliability, of_shares = by_column
    if of_shares.index.equals(reliability.index):
        reliability = reliability.assign(icc_shares=of_shares["icc"])
    return Consistency(
        kind=kind,
        table=pd.DataFrame(rows).T.rename_axis("features"),
        reliability=reliability,
        by_gap=by_gap[0].assign(correlation_shares=by_gap[1]["correlation"]),
        early=early.values.set_axis(log.people),
        late=late.values.set_axis(log.people),
        left_out=int((~returning).sum()),
        fits={"sessions": sessions.fit, "early": early.fit, "late": late.fit},
    )


def _nuisances(log: Log, earlier: BoolArray, seed: int) -> list[FloatArray]:
    """Return what makes a person's halves alike although everybody's weights are the same, each [person].

    Each is summed over the two halves. That errs on the safe side: it takes away a little true likeness too.
    """
    half = 2 * log.session_person + ~earlier
    events = np.log(np.bincount(half, log.lengths)).reshape(-1, 2).sum(axis=1)
    if not isinstance(log, ShoppingLog):  # there, rationality is one of the parameters
        return [events]
    ranks = stats.rankdata(decisiveness(log, half, seed).reshape(-1, 2), axis=0)
    return [events, special.ndtri(ranks / (len(ranks) + 1)).sum(axis=1)]


def _row(reliability: pd.DataFrame, agreement: Agreement) -> dict[str, float]:
    return {**reliability.iloc[-1].rename({"lower": "icc_lower", "upper": "icc_upper"}), **asdict(agreement)}


def _staged(progress: Progress, name: str) -> Progress:
    return lambda stage, done, total: progress(f"{stage} ({name})", done, total)
