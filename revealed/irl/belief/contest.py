"""Fitting rival models to a log, and scoring each on trials that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners import HABIT, LATENT
from revealed.core.progress import Progress, silent
from revealed.irl.baselines import Baselines, chosen, held_out_chances
from revealed.irl.belief.comparison import SWAPPED, BeliefComparison
from revealed.irl.inference import Posterior, sample_posterior
from revealed.logs.continuation import continued_from
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.sequences import Sequences

LATER_SHARE = 0.2
ENOUGH_TRIALS, ENOUGH_EACH = 40_000, 300
"""A comparison that only checks a model uses each person's first trials: this many in all, or this many each."""
_STAGE = "Comparing models"


class Swapped(LearnerModel):
    """A learner that takes each of two observations for the other."""

    def sequences(self, log: BeliefLog) -> Sequences:
        seen = super().sequences(log)
        return seen.with_columns(observation=1 - seen["observation"], pay=2 * self.rules.middle - seen["pay"])


@dataclass(eq=False)
class ModelComparison:
    """The models to compare. ``tables`` fits the sampled-latent agent to a log, if that is among them."""

    log: BeliefLog
    rules: Rules
    learners: tuple[LearnerModel, ...] = ()
    tables: Callable[[BeliefLog], Any] | None = None
    seed: int = 0
    whole: bool = False
    """Whether every trial must count, however long the log."""
    done: BeliefComparison | None = field(default=None, init=False)

    def result(self, progress: Progress = silent) -> BeliefComparison:
        """Hold out each person in turn, or else, as tables learn nothing of a new person, everyone's last trials."""
        if self.done is None:
            score = self._on_later_trials if self.tables else self._on_other_people
            self.done = score(self.log, [*self.learners, *self._swapped(self.log)], progress)
        return self.done

    def _on_other_people(
        self, log: BeliefLog, learners: list[LearnerModel], progress: Progress
    ) -> BeliefComparison:
        words = "each person in turn, with every trial predicted from the other people and their own earlier trials"
        ranks, most = Sequences.of(log).ranks, max(ENOUGH_EACH, ENOUGH_TRIALS // len(log.people))
        if not self.whole and ranks.max() >= most and len(log) > ENOUGH_TRIALS:
            log, words = log.select(ranks < most), f"{words}, up to {most:,} trials a person"
        posteriors, by_trial = (
            self._fit(log, learners, progress),
            held_out_chances(self.rules.trials(log), self.rules.actions, self.rules.observations),
        )
        for model in learners:
            values = posteriors[model.name].median.to_numpy()[None]
            by_trial[model.name] = chosen(
                model.probabilities_at(model.sequences(log), values)[0], log.actions
            )
        # These losses at the estimates give only the floor of an error. A learner's own are its held-out evidence.
        comparison = _comparison(log, by_trial, words, posteriors)
        nats = {name: -posterior.held_out_evidence(log).to_numpy() for name, posterior in posteriors.items()}
        return replace(comparison, nats=comparison.nats.assign(**nats))

    def _on_later_trials(
        self, log: BeliefLog, learners: list[LearnerModel], progress: Progress
    ) -> BeliefComparison:
        assert self.tables
        played = pd.Series(log.actions != MISSED).groupby(np.repeat(log.session_person, log.lengths))
        total = played.transform("sum")
        later = np.array(played.cumsum() > total - np.round(LATER_SHARE * total))
        later[-1] |= not later.any()
        early, late = log.select(~later), log.select(later)
        baselines = Baselines.of(self.rules.trials(early), self.rules.actions, self.rules.observations)
        by_trial = baselines.chances(self.rules.trials(late), continued_from(late, early))
        posteriors = self._fit(early, learners, progress)
        for name, fit in ({LATENT: self.tables(early)} | posteriors).items():
            by_trial[name] = chosen(fit.probabilities(late), late.actions)
        words = f"the last {LATER_SHARE:.0%} of each person's trials, each predicted from earlier trials"
        return _comparison(late, by_trial, words, posteriors)

    def _fit(self, log: BeliefLog, learners: list[LearnerModel], progress: Progress) -> dict[str, Posterior]:
        posteriors = {}
        for done, model in enumerate(learners):
            progress(_STAGE, done, len(learners))
            posteriors[model.name] = sample_posterior(model, log, brief=True, seed=self.seed)
        progress(_STAGE, len(learners), len(learners))
        return posteriors

    def _swapped(self, log: BeliefLog) -> list[LearnerModel]:
        """Enter the first learner again with swapped codes, if they suit its typical parameters better.

        ``habit`` then enters too, since to beat the codes as read means little without beating it.
        """
        if self.rules.observations != 2 or not self.learners:
            return []
        model = self.learners[0]
        pair = (model, Swapped(SWAPPED, model.source, self.rules))
        scores = np.tile(model.centre, (1, len(log.people), 1))
        as_read, swapped = (each.likelihood(each.sequences(log))(scores)[0].sum() for each in pair)
        if swapped <= as_read:
            return []
        entered = HABIT in [each.name for each in self.learners]
        return [pair[1]] if entered else [pair[1], learner_model(HABIT, self.rules)]


def _comparison(
    log: BeliefLog, by_trial: pd.DataFrame, held_out: str, posteriors: dict[str, Posterior]
) -> BeliefComparison:
    """Score the trials that were played. Everybody has a row, even with none."""
    return replace(BeliefComparison.of(by_trial[log.actions != MISSED], log, held_out), posteriors=posteriors)
