"""The options of ``identify`` and ``consistency``, which Python and study plans share."""

from dataclasses import Field
from typing import Any, Literal

from revealed.core.checks import check_count
from revealed.core.options import Running, annotations, choices, command_options, command_type, option
from revealed.core.registry import BUILT_IN, find_task
from revealed.experiments.shopping.settings import RecoverySettings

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

    classifier: Literal["linear", "woe"] | str | Any = option(
        "linear", "A linear discriminant, weights of evidence, or any scikit-learn classifier."
    )
    unit: Literal["person", "session"] = option(
        "person", "Give estimates and a score to each person, or to each session."
    )
    bins: Literal["quantile", "paper"] | int = option(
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

    def check_people(self, people: int) -> None:
        """Refuse a number of ``people`` that cannot fill the folds."""
        if people < 2 * self.folds:
            raise ValueError(f"{people} people are too few for {self.folds} folds: each needs at least two.")


class _TaskChoice(Running):
    """The kind of log."""

    task: Any = option(
        None,
        "None for a shopping log; the task of a belief log or the moves of a planning log, as in fit; or a task of "
        "your own, as package.module:Name.",
        str | None,
    )


def _fit_options(task: Any) -> dict[str, Field[Any]]:
    """Return the options of a task's ``fit`` that are passed on to it."""
    left_out = (*command_options(_TaskChoice), *task.fit_only)
    return {name: item for name, item in command_options(task.FitSettings).items() if name not in left_out}


def _in_any_task(name: str) -> Any:
    """Declare the option ``name`` as the built-in tasks do. None stands for the task's own default."""
    owners = [task for task in _TASKS if name in _fit_options(task)]
    helps = (f"For {task.name}: {_fit_options(task)[name].metadata['help']}" for task in owners)
    values = [value for task in owners for value in choices(annotations(task.FitSettings)[name])]
    typed_as = command_type(owners[0].FitSettings, name) | None
    return option(
        None, " ".join(helps), typed_as, metavar=" | ".join([*dict.fromkeys(values), "…"]) if values else None
    )


_TASKS = [find_task(name) for name in BUILT_IN]
_FIT_OPTIONS = {name: _in_any_task(name) for task in _TASKS for name in _fit_options(task)}
_AnyEstimator: Any = type(
    "_AnyEstimator",
    (_TaskChoice,),
    {"__doc__": "The estimator.", "__annotations__": dict.fromkeys(_FIT_OPTIONS, Any), **_FIT_OPTIONS},
)


class EstimateSettings(_AnyEstimator):  # type: ignore[misc]
    """The kind of log, and the options of its ``fit``."""

    def shown(self) -> dict[str, Any]:
        """Leave the estimator's options to the task's own settings."""
        return {name: value for name, value in super().shown().items() if name not in _FIT_OPTIONS}

    def estimator(self) -> tuple[Any, Any]:
        """Return the ``Task``, and the ``FitSettings`` for a short run of its estimator."""
        try:
            task = next((each for each in _TASKS if each.owns(self.task)), None) or find_task(self.task)
        except ValueError as error:
            raise ValueError(
                f"{self.task} is no file, belief task or environment. If it is code: {error}"
            ) from None
        given = {name: value for name in _FIT_OPTIONS if (value := getattr(self, name)) is not None}
        for name in sorted(given.keys() - _fit_options(task)):
            raise ValueError(f"{name} does not apply to a {task.name} log. For another kind, give its task.")
        settings = self.as_settings(_TaskChoice).as_settings(task.FitSettings, brief=True, **given)
        return task, task.personal_settings(settings)


class IdentitySettings(EstimateSettings, ClassifierSettings):
    """The estimator, and the classifier."""


class ConsistencySettings(EstimateSettings, PermutationSettings):
    """The estimator, and the permutation test."""


class ValidationSettings(ClassifierSettings, RecoverySettings):
    """The simulated shoppers, the estimator, and the classifier."""

    def check(self) -> None:
        check_count("people, to fill three majors,", self.people, max(3 * LEAST_PEOPLE, 2 * self.folds))

    def estimator(self) -> tuple[Any, Any]:
        """Return the ``Task``, and the ``FitSettings`` of its estimator."""
        return find_task("shopping"), self.fit_settings()
