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

    def first(self) -> dict[str, Evidence]:
        """Score every model, with the least effort."""
        found: dict[str, Evidence] = {}
        for name in self.models:
            self.progress("Comparing models", len(found), len(self.models))
            found[name] = self._score(name, tuning.BRIEF_DRAWS)
        self.progress("Comparing models", len(found), len(found))
        return found

    def again(self, name: str) -> Evidence | None:
        """Score a model with longer chains than the last time, if the budget allows."""
        last = self.posteriors[name]
        draws = tuning.MORE_DRAWS * max(last.convergence.sampling["draws"], 2 * tuning.BRIEF_DRAWS)
        target = last.hierarchy.target(self.log)
        work = draws * target.step_work(1) * last.convergence.sampling["people"] / len(target)
        return (
            self._score(name, draws)
            if draws <= tuning.MOST_BRIEF_DRAWS and work <= tuning.BRIEF_BUDGET
            else None
        )

    def _score(self, name: str, draws: int) -> Evidence:
        posterior = sample_posterior(
            self.models[name], self.log, drift=False, brief=True, max_iterations=draws, seed=self.seed
        )
        self.posteriors[name] = posterior
        return posterior.joint_evidence(self.log, seed=self.seed)
