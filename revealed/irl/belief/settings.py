"""The options of the belief estimators."""

from typing import Literal, TypeAlias, get_args

from revealed.agents.belief.learners import BAYES, LATENT, MODELS, LearnerChoice
from revealed.agents.belief.settings import BANDIT, BEST, ModelChoice, TaskSettings, check_learner
from revealed.core.options import option
from revealed.core.plugins import check_name
from revealed.envs.belief.catalogue import has_own_filter, name_of
from revealed.envs.belief.task import MAX_DISCOUNT, BeliefTask
from revealed.irl.settings import PoolingSettings, listed_rivals

Method: TypeAlias = Literal["conditional", "em"]
MAX_ENTRIES = 5_000
"""The most entries in a fitted transition and emission together. The Fisher analysis grows with its cube."""


class FitSettings(TaskSettings, PoolingSettings):
    """The model and the estimator."""

    model: ModelChoice | None = option(
        None,
        "The model to fit: a standard task's main model; bayes for reversal, tiger and a task with believed; best for "
        "bandit; else latent.",
    )
    rivals: str = option(
        "all", "The models to compare it with: all that suit the task, none, or names with commas."
    )
    carry_over: bool = option(
        False, "Start each session with what the person had learned by the end of their last."
    )
    method: Method | str = option("conditional", "The estimator of the latent model's tables.")
    per_person: bool = option(False, "Also fit each person's own tables, under the latent model.")
    max_iterations: int | None = option(
        None, "The cap on the optimiser's iterations (2,000), or the sampler's."
    )

    def check(self) -> None:
        if self.model is not None:
            check_learner("model", self.model, (*MODELS, BEST))
        for rival in self.named_rivals or ():
            check_name("rivals", rival, MODELS)
        if self.per_person and self.method not in get_args(Method):
            raise ValueError(f"per_person applies only to the methods {' and '.join(get_args(Method))}.")
        if self.method != "conditional" and self.model not in (None, LATENT):
            raise ValueError(f"The method {self.method} fits the tables of the model latent, and no other.")

    @property
    def named_rivals(self) -> list[str] | None:
        """The rivals that were named, or None for all."""
        names = listed_rivals(self.rivals, ["all"])
        return None if names == ["all"] else names

    @property
    def entrants(self) -> list[LearnerChoice]:
        """The models that may read inputs. A standard task's own always count, as its checks read theirs."""
        return [self.chosen_model(), *self.standard_models, *(self.named_rivals or ())]

    def chosen_model(self) -> LearnerChoice:
        """Return the model, or else the task's usual one, and refuse the options that do not go with it."""
        model, task = self.model, self.example
        if model is None:
            usual = BAYES if has_own_filter(task) else BEST if name_of(task) else LATENT
            model = [*self.standard_models, usual][0] if self.method == "conditional" else LATENT
        if model == LATENT or LATENT in (self.named_rivals or ()):
            if name_of(task) == BANDIT:
                raise ValueError("The model latent needs a task file. A bandit is known only by its log.")
            if obstacle := obstacle_to_tables(task):
                raise ValueError(obstacle)
        if model == LATENT and self.groups:
            raise ValueError(
                "by and segments need a model with named parameters. Add believed to the task, or choose a model."
            )
        return model

    def outputs(self) -> list[str]:
        model = self.chosen_model()
        of_tables = ["belief.json"] * (model in (LATENT, BEST))
        of_learners = ["parameters.csv", "correlations.csv"] * (model != LATENT)
        tables = ["beliefs.csv", "trialwise.csv", "models.csv", "best_models.csv"]
        return [*of_tables, *of_learners, *tables, *PoolingSettings.outputs(self)]


def obstacle_to_tables(task: BeliefTask) -> str | None:
    """Say why the model ``latent`` cannot be fitted on a task, if it cannot."""
    if (entries := task.actions * task.states**2 + task.emission.size) > MAX_ENTRIES:
        return (
            f"This task's transition and emission have {entries:,} entries, and the limit for a fit is "
            f"{MAX_ENTRIES:,} under the model latent. Use fewer states, or choose a learner with --model."
        )
    if task.discount > MAX_DISCOUNT:
        return (
            f"The model latent cannot be fitted with a discount of {task.discount:g}. Give --discount, of at most "
            f"{MAX_DISCOUNT}."
        )
    return None
