"""Scoring models on each person in turn, with more effort where a comparison asks for it."""

from collections.abc import Mapping

from revealed.agents.model import Model
from revealed.core.progress import Progress, silent
from revealed.irl.inference import tuning
from revealed.irl.inference.evidence import Evidence
from revealed.irl.inference.fitting import sample_posterior
from revealed.irl.inference.posterior import Posterior
from revealed.logs.events import EventLog


class LeaveOneOut:
    """Brief fits of ``models`` to ``log``. ``posteriors`` has the latest of each."""

    def __init__(
        self, models: Mapping[str, Model], log: EventLog, seed: int, progress: Progress = silent
    ) -> None:
        self.models, self.log, self.seed, self.progress = models, log, seed, progress
        self.posteriors: dict[str, Posterior] = {}
        self._repeats: dict[str, list[Evidence]] = {name: [] for name in models}

    def first(self) -> dict[str, Evidence]:
        """Score every model, with the least effort."""
        found: dict[str, Evidence] = {}
        for name in self.models:
            self.progress("Comparing models", len(found), len(self.models))
            found[name] = self._score(name, tuning.BRIEF_DRAWS)
        self.progress("Comparing models", len(found), len(found))
        return found

    def again(self, name: str) -> Evidence | None:
        """Pool one more independent fit, with longer chains than the first, if the budget allows."""
        last, repeats = self.posteriors[name], self._repeats[name]
        target, count = last.hierarchy.target(self.log), len(repeats) + 1
        work = tuning.REPEAT_DRAWS * target.step_work(1) * last.convergence.sampling["people"] / len(target)
        if count > tuning.MOST_REPEATS or count * work > tuning.REPEAT_BUDGET:
            return None
        repeats.append(self._score(name, tuning.REPEAT_DRAWS, count))
        return Evidence.pooled(repeats, left_out=len(target) >= tuning.HELD_OUT_PEOPLE)

    def _score(self, name: str, draws: int, repeat: int = 0) -> Evidence:
        seed = self.seed * (tuning.MOST_REPEATS + 1) + repeat
        posterior = sample_posterior(
            self.models[name], self.log, drift=False, brief=True, max_iterations=draws, seed=seed
        )
        self.posteriors[name] = posterior
        return posterior.joint_evidence(self.log, seed=seed)
