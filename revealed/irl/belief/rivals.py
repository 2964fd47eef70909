"""Fitting rival models to a log, and scoring each on trials that it has not seen (docs/belief.md, "Comparison")."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners import HABIT, LATENT
from revealed.core.progress import Progress, silent
from revealed.irl.baselines import chosen, held_out_chances
from revealed.irl.belief.comparison import SWAPPED, BeliefComparison
from revealed.irl.fit import Fit
from revealed.irl.held_out import split_in_time
from revealed.irl.inference import sample_posterior
from revealed.irl.inference.leave_one_out import LeaveOneOut
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.sequences import Sequences

TableFitter = Callable[[BeliefLog], Fit]

LATER_SHARE = 0.2
ENOUGH_TRIALS, ENOUGH_EACH = 40_000, 300
"""A comparison that only checks a model uses each person's first trials: this many in all, or this many each."""


class Swapped(LearnerModel):
    """A learner that takes each of two observations for the other."""

    def sequences(self, log: BeliefLog) -> Sequences:
        seen = super().sequences(log)
        swapped = np.where(seen["observation"] == MISSED, MISSED, 1 - seen["observation"])
        return seen.with_columns(observation=swapped, pay=2 * self.rules.middle - seen["pay"])


@dataclass(frozen=True)
class Rivals:
    """The models to compare. ``tables`` fits the sampled-latent agent to a log, if that is among them."""

    rules: Rules
    learners: dict[str, LearnerModel]
    """By name, with the fitted one first."""
    seed: int
    tables: TableFitter | None = None

    def compare(
        self, log: BeliefLog, progress: Progress = silent, *, whole: bool = False, sharpen: bool = True
    ) -> BeliefComparison:
        """Hold out each person in turn, or else, as tables learn nothing of a new person, everyone's last trials.

        Unless every trial must count (``whole``), people are held out with only the first trials of a long log.
        To ``sharpen`` is to fit close models again, so that the result hardly depends on the seed.
        """
        models = self._with_swapped(log)
        if self.tables:
            return self._on_last_trials(models, self.tables, log, progress)
        words = "each person in turn, with every trial predicted from the other people and their own earlier trials"
        ranks, most = Sequences.of(log).ranks, max(ENOUGH_EACH, ENOUGH_TRIALS // len(log.people))
        if not whole and ranks.max() >= most and len(log) > ENOUGH_TRIALS:
            log, words = log.select(ranks < most), f"{words}, up to {most:,} trials a person"
        scorer = LeaveOneOut(models, log, self.seed, progress)
        scored, posteriors = scorer.first(), scorer.posteriors
        chances = held_out_chances(self.rules.trials(log), self.rules.actions, self.rules.observations)
        for name, model in models.items():
            at_estimates = model.probabilities_at(
                model.sequences(log), posteriors[name].median.to_numpy()[None]
            )
            chances[name] = chosen(at_estimates[0], log.actions)
        # The losses at the estimates give only the floor of an error. A learner's own are its held-out evidence.
        found = BeliefComparison.of(chances[log.actions != MISSED], log, words)
        for name, evidence in scored.items():
            found = found.with_evidence(name, evidence)
        if sharpen:
            found = found.sharpened(scorer.again, [HABIT] if whole else [HABIT, next(iter(models))])
        return replace(found, posteriors=posteriors)

    def _on_last_trials(
        self, models: dict[str, LearnerModel], tables: TableFitter, log: BeliefLog, progress: Progress
    ) -> BeliefComparison:
        split, posteriors = split_in_time(log, log.actions != MISSED, LATER_SHARE, "trial"), {}
        for done, (name, model) in enumerate(models.items()):
            progress("Comparing models", done, len(models))
            posteriors[name] = sample_posterior(model, split.train, brief=True, seed=self.seed)
        progress("Comparing models", len(models), len(models))
        latent = tables(split.train)
        forecasts = [fit.forecast(split.test).chances for fit in (latent, *posteriors.values())]
        chances = pd.concat(forecasts, axis=1).rename(columns={latent.label: LATENT})
        found = BeliefComparison.of(chances, split.test, split.description)
        return replace(found, posteriors=posteriors)

    def _with_swapped(self, log: BeliefLog) -> dict[str, LearnerModel]:
        """Enter the first learner again with swapped codes, if they suit its typical parameters better.

        ``habit`` then enters too, since to beat the codes as read means little without beating it.
        """
        if self.rules.observations == 2 and self.learners:
            first, *_ = self.learners.values()
            swapped = Swapped(SWAPPED, first.source, self.rules)
            typical = np.tile(first.centre, (1, len(log.people), 1))
            as_read, exchanged = (
                each.likelihood(each.sequences(log))(typical)[0].sum() for each in (first, swapped)
            )
            if exchanged > as_read:
                return self.learners | {SWAPPED: swapped, HABIT: learner_model(HABIT, self.rules)}
        return self.learners
