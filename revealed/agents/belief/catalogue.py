"""From a learner's name to its model on a task."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from revealed.agents.belief.grid import DIVISIONS
from revealed.agents.belief.learner import Learner, Rules, UnsuitedError
from revealed.agents.belief.learner_model import LearnerModel, inputs_of
from revealed.agents.belief.learners import (
    BAYES,
    BEST,
    HABIT,
    IDEAL,
    LATENT,
    LEARNERS,
    MODELS,
    PLACES,
    STANDARD,
    LearnerChoice,
    name_for,
)
from revealed.agents.belief.learners.bayes import Believer, GridBeliever, IdealObserver
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.belief.learners.tiger import Tiger
from revealed.core.checks import check_choice
from revealed.core.plugins import load_plugin
from revealed.core.storable import storable
from revealed.envs.belief.catalogue import has_own_filter, name_of

_OWN_FILTERS: dict[str | None, type[Learner]] = {"reversal": Reversal, "tiger": Tiger}


def bayes_filter(rules: Rules) -> Learner:
    """Return the Bayes filter for a task: by its ``believed``, by its rules, or else the ideal observer."""
    if rules.task is None:
        if not rules.binary or rules.actions > 2:
            raise UnsuitedError("needs a task.json, or two arms that either pay or do not")
        return Reversal()
    if rules.task.believed:
        return GridBeliever() if rules.task.states in DIVISIONS else Believer()
    return _OWN_FILTERS.get(name_of(rules.task), IdealObserver)()


def find_learner(choice: LearnerChoice) -> Learner:
    """Return a built-in learner by name, a user's by ``package.module:Name``, or the one given."""
    learner = choice
    if isinstance(choice, str):
        learner = load_plugin(f"{__package__}.learners.{PLACES[choice]}" if choice in PLACES else choice)
    learner = learner() if isinstance(learner, type) else learner
    if not isinstance(learner, Learner):
        raise ValueError(f"{name_for(choice)} is no learner: make it a subclass of revealed.Learner.")
    return learner


def learner_model(choice: LearnerChoice, rules: Rules) -> LearnerModel:
    """Return a learner on a task."""
    name = name_for(choice)
    try:
        for task, own in STANDARD.items():
            if choice in list(own) and task != rules.experiment:
                raise UnsuitedError(f"is for the task {task}")
        return LearnerModel(name, bayes_filter(rules) if choice == BAYES else find_learner(choice), rules)
    except UnsuitedError as error:
        raise UnsuitedError(f"The model {name} {error}.") from None


def read_columns(choices: Iterable[Any]) -> tuple[list[str], list[str]]:
    """Return the inputs that any of these models read, and those of them that follow the choice."""
    learners = [find_learner(each) for each in choices if each not in (BAYES, LATENT, BEST)]
    inputs = list(dict.fromkeys(name for each in learners for name in inputs_of(each) if name != "stimulus"))
    return inputs, [name for name in inputs if any(name in each.after_choice for each in learners)]


def suited_models(rules: Rules) -> list[LearnerModel]:
    """Return a standard task's models and ``habit``; or else the learners that can play, with one Bayes filter."""
    models: list[LearnerModel] = []
    names = [
        BAYES if rules.task is None or has_own_filter(rules.task) else IDEAL,
        *(name for name in LEARNERS if name != IDEAL),
    ]
    for name in [*STANDARD[rules.experiment], HABIT] if rules.experiment in STANDARD else names:
        with suppress(UnsuitedError):
            models.append(learner_model(name, rules))
    return models


def saved_model(name: str, rules: Rules, own: Learner | None) -> LearnerModel:
    """Return a saved fit's learner: the built-in one of this ``name``, or else the user's ``own``."""
    if own is None:
        check_choice("A saved learner", name, MODELS)  # a file must not choose what is imported
    model = learner_model(own or name, rules)
    model.name = name
    return model


storable(by=saved_model)(LearnerModel)
