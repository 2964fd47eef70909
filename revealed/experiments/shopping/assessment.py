"""The checks that ``revealed fit shopping`` reports beside a fit."""

from dataclasses import dataclass
from typing import Any

from revealed.core.progress import Progress, silent
from revealed.experiments.shopping.twin import make_twin
from revealed.experiments.shopping.twin_checks import (
    TwinComparison,
    TwinRecovery,
    check_recovery,
    compare_twin,
)
from revealed.irl.comparison import Comparison
from revealed.irl.shopping.fit import ShoppingFit


@dataclass(frozen=True, eq=False, repr=False)
class ShoppingAssessment:
    """How far a fit of a real log can be trusted."""

    held_out: Comparison | None
    """None if the log is too small to hold anything out."""
    twin: TwinComparison
    recovery: TwinRecovery

    def __repr__(self) -> str:
        return (
            f"{self.held_out or 'The log is too small to hold clicks out.'}\n\n"
            f"Distance from the real log:\n{self.twin}\n\nRecovery on the twin:\n{self.recovery}"
        )

    def summary(self) -> dict[str, Any]:
        return {
            "held_out": self.held_out.summary("click") if self.held_out else None,
            "twin_distance": self.twin.distances.to_dict(),
            "twin_reach": self.twin.reach.to_dict("index"),
            "twin_exits": self.twin.exits.to_dict("index"),
            "twin_recovery": self.recovery.summary(),
        }


def assess_shopping(fit: ShoppingFit, *, seed: int = 0, progress: Progress = silent) -> ShoppingAssessment:
    """Check a result of ``fit_shopping`` on held-out clicks and on its twin. Each check has a bounded size.

    Args:
        fit: It must have its log, which a saved fit has not.
        seed: Of the simulations. The held-out people are drawn by the fit's own.
        progress: Told how each stage is going.
    """
    return ShoppingAssessment(
        held_out=fit.compare(progress),
        twin=compare_twin(make_twin(fit), fit.log, seed=seed),
        recovery=check_recovery(fit, seed=seed, progress=progress),
    )
