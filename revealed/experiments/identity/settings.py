"""The options of ``identify`` and ``consistency``, which Python and study plans share."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Literal, Self

from revealed.agents.belief import settings as belief
from revealed.agents.belief.learners import LATENT
from revealed.core.checks import check_count
from revealed.core.options import Running, option
from revealed.envs.belief.task import BeliefTask
from revealed.experiments.shopping.settings import RecoverySettings
from revealed.irl.belief.settings import FitSettings as BeliefSettings
from revealed.irl.shopping import settings as shopping

Classifier = Literal["linear", "woe"]
Unit = Literal["person", "session"]
Bins = Literal["quantile", "paper"]
MAX_BINS = 100
LEAST_PEOPLE = 5
"""In each class of a label, and in a measure of consistency."""


class PermutationSettings(Running):
    """The permutation test."""

    permutations: int | None = option(
        None,
        "Shuffles in the permutation test: 999, or down to 99 where they are slow. 0 skips the test.",
        low=0,
        high=1_000_000,
    )


class ClassifierSettings(PermutationSettings):
    """Predicting the label."""

    classifier: Classifier | str | Any = option(
        "linear", "A linear discriminant, weights of evidence, or any scikit-learn classifier."
    )
    unit: Unit = option("person", "Give estimates and a score to each person, or to each session.")
    bins: Bins | int = option(
        "quantile",
        "Weights of evidence: how to bin. A number is that many quantile bins.",
        low=2,
        high=MAX_BINS,
    )
    cascade: bool = option(
        False,
        "Weights of evidence: predict by the paper's cascade of thresholds.",
        needs=("classifier", "woe"),
    )
    folds: int = option(5, "The people are split into this many folds.", low=2, high=50)


class EstimateSettings(shopping.EstimatorSettings):
    """The estimator."""

    task: belief.TaskChoice | None = option(None, "For a belief log: its task, as in fit belief.", str | None)
    model: belief.ModelChoice | None = option(None, "For a belief log: the model whose parameters are used.")

    def check(self) -> None:
        if self.task is None:
            if self.model is not None:
                raise ValueError("model is for a belief log: give its task too.")
            return
        self.belief_settings()
        for field in fields(shopping.EstimatorSettings):
            if getattr(self, field.name) != field.default:
                raise ValueError(f"{field.name} is for a shopping log, and task is for a belief log.")

    def belief_settings(self) -> BeliefSettings:
        """Return the settings of ``fit_belief``, which compares models only to choose the best."""
        assert self.task is not None
        settings = BeliefSettings(task=self.task, model=self.model)
        model = settings.model_for(settings.make_task())
        if model == LATENT:
            raise ValueError(
                "This needs named parameters for each person, and the model latent has none. Choose another model, "
                "or add believed to the task."
            )
        return replace(settings, rivals="all" if model == belief.BEST else "none")

    def belief_task(self) -> BeliefTask | None:
        """Return the task as the log reader takes it."""
        return belief.fitted_task(self.belief_settings().make_task())

    def as_fitted(self, summary: Mapping[str, Any]) -> Self:
        """Return these settings with the reward or the model that a fit chose, so that later fits are alike."""
        if self.task is None:
            return replace(self, reward=self.reward or summary["reward"])
        return self if self.belief_settings().rivals == "none" else replace(self, model=summary["model"])


class IdentitySettings(EstimateSettings, ClassifierSettings):
    """The estimator, and the classifier."""

    def check(self) -> None:
        if self.task is not None and self.bins == "paper":
            raise ValueError("The paper's bins are for shopping weights. Give a number of bins, or quantile.")


class ConsistencySettings(EstimateSettings, PermutationSettings):
    """The estimator, and the permutation test."""


class ValidationSettings(ClassifierSettings, RecoverySettings):
    """The simulated shoppers, the estimator, and the classifier."""

    def check(self) -> None:
        check_count("people, to fill three majors,", self.people, max(3 * LEAST_PEOPLE, 2 * self.folds))
