"""The one policy on convergence (docs/inference.md, "Convergence"; Vehtari and others, 2021)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import fft

from revealed.core.arrays import FloatArray
from revealed.core.storable import storable
from revealed.irl.inference.draws import Draws
from revealed.irl.inference.quadratic import Quadratic

MOST_R_HAT, FEWEST_DRAWS = 1.01, 400
_FROZEN = 99.0  # the R-hat of chains that never moved
MOST_DIVERGENT = 0.01
"""The share of the population's moves that may diverge."""
PERSON_R_HAT, PERSON_SHARE = 1.1, 0.9
"""So many of the people must also have chains that agree so well."""


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Rank-normalised, folded, split R-hat, and the bulk and tail effective draws, each indexed [quantity]."""

    r_hat: FloatArray
    bulk: FloatArray
    tail: FloatArray

    @classmethod
    def of(cls, draws: FloatArray) -> Self:
        """Diagnose ``draws`` [chain, draw, quantity]. Chains that never moved fail."""
        from arviz_stats.base.array import array_stats  # slow to import, and a brief fit never gets here

        draws = np.moveaxis(draws, 2, 0)
        with np.errstate(all="ignore"):
            r_hat, bulk = array_stats.rhat(draws), array_stats.ess(draws, method="bulk")
            tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
        return cls(np.fmin(r_hat, _FROZEN), np.nan_to_num(bulk), np.nan_to_num(tail))

    @property
    def effective_draws(self) -> FloatArray:
        return np.minimum(self.bulk, self.tail)

    @property
    def shortfall(self) -> FloatArray:
        """By about what factor each quantity's chains must grow. It is at most 1 where they have converged."""
        return np.maximum(
            FEWEST_DRAWS / np.maximum(self.effective_draws, 1), (self.r_hat - 1) / (MOST_R_HAT - 1)
        )


@dataclass(frozen=True, eq=False)
class Run:
    """What the sampler drew, with its counts and diagnostics."""

    draws: Draws
    quadratic: Quadratic
    warm_up: int
    diagnostics: Diagnostics | None = None
    """None after a brief run, and if the population was given."""
    divergences: int = 0
    person_divergences: int = 0


@storable()
@dataclass(frozen=True)
class Convergence:
    """How a run went. The diagnostics are the worst among the population's parameters; a brief run has none."""

    converged: bool
    stop_reason: str
    sampling: dict[str, int]
    """The ``chains``, each one's ``warm_up`` and ``draws``, and the ``people`` sampled with the population."""
    r_hat: float | None = None
    bulk_draws: int | None = None
    tail_draws: int | None = None
    divergences: int = 0
    person_divergences: int = 0
    people_settled: float | None = None

    @classmethod
    def of(cls, run: Run, names: list[str], people_r_hat: FloatArray) -> Self:
        """Judge a run whose monitored quantities have these ``names``."""
        (chains, draws, _), checks = run.draws.vector.shape, run.diagnostics
        sampling = {
            "chains": chains,
            "warm_up": run.warm_up,
            "draws": draws,
            "people": run.draws.positions.shape[2],
        }
        if checks is None:
            return cls(False, "stopped after a brief run, which is only for predictions", sampling)
        worst, agreed, fault = checks.shortfall.argmax(), settled(people_r_hat), ""
        if checks.shortfall[worst] > 1:
            fault = (
                f"the population's {names[worst]} has an R-hat of {checks.r_hat[worst]:.3f} and "
                f"{checks.effective_draws[worst]:.0f} effective draws, where {MOST_R_HAT} and {FEWEST_DRAWS} are needed"
            )
        elif run.divergences > MOST_DIVERGENT * chains * draws:
            fault = f"{run.divergences:,} of the population's trajectories diverged"
        elif agreed < PERSON_SHARE:
            fault = f"the chains disagree about {1 - agreed:.0%} of the people"
        length = f"{chains} chains of {draws:,} draws"
        reason = f"stopped at {length}: {fault}" if fault else f"converged in {length}"
        worst_figures = float(checks.r_hat.max()), int(checks.bulk.min()), int(checks.tail.min())
        return cls(
            not fault, reason, sampling, *worst_figures, run.divergences, run.person_divergences, agreed
        )

    def summary(self) -> dict[str, Any]:
        diagnostics = {
            "population_r_hat": self.r_hat,
            "population_effective_draws": min(self.bulk_draws or 0, self.tail_draws or 0),
            "population_bulk_draws": self.bulk_draws,
            "population_tail_draws": self.tail_draws,
            "divergences": self.divergences,
            "person_divergences": self.person_divergences,
            "people_settled": self.people_settled,
        }
        return {"sampling": self.sampling, "diagnostics": diagnostics}


def settled(people_r_hat: FloatArray) -> float:
    """Return the share of people on whom the chains agree."""
    return 1 - float((people_r_hat > PERSON_R_HAT).mean())


def diagnose_people(draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the split R-hat and the effective draws [person], for ``draws`` [chain, draw, person, parameter].

    A person's variances are summed over their parameters, which makes this quick enough for a million people.
    The effective draws are by Geyer's monotone sequence.
    """
    length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :length], draws[:, -length:]])
    means = halves.mean(axis=1)
    spectrum = fft.rfft(halves - means[:, None], 2 * length, axis=1)
    power = sum(np.einsum("cfpk,cfpk->fp", part, part) for part in (spectrum.real, spectrum.imag))
    covariance = fft.irfft(power, axis=0)[: length // 2 * 2].astype(float) / (len(halves) * (length - 1))
    within = covariance[0] + 1e-30
    pooled = within * (1 - 1 / length) + means.var(axis=0, ddof=1).sum(axis=-1) + 1e-28  # frozen chains fail
    correlation = 1 - (within - covariance) / pooled
    pairs = np.minimum.accumulate(np.maximum(correlation[::2] + correlation[1::2], 0), axis=0)
    return np.sqrt(pooled / within), length * len(halves) / np.maximum(2 * pairs.sum(axis=0) - 1, 1)
