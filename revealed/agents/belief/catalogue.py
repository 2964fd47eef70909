"""From a learner's name to its model on a task."""

from contextlib import suppress

from revealed.agents.belief.grid import DIVISIONS
from revealed.agents.belief.learner import Learner, Rules, UnsuitedError
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners import BAYES, IDEAL, LEARNERS, MODELS, LearnerChoice, name_for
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


def learner_model(choice: LearnerChoice, rules: Rules) -> LearnerModel:
    """Return a built-in learner by name, a user's by ``package.module:Name``, or the one given, on a task."""
    name, learner = name_for(choice), choice
    try:
        if choice == BAYES:
            learner = bayes_filter(rules)
        elif isinstance(choice, str):
            learner = load_plugin(
                f"{__package__}.learners.{LEARNERS[choice]}" if choice in LEARNERS else choice
            )
        learner = learner() if isinstance(learner, type) else learner
        if not isinstance(learner, Learner):
            raise ValueError(f"{name} is no learner: make it a subclass of revealed.Learner.")
        return LearnerModel(name, learner, rules)
    except UnsuitedError as error:
        raise UnsuitedError(f"The model {name} {error}.") from None


def suited_models(rules: Rules) -> list[LearnerModel]:
    """Return the built-in learners that can play a task, with one Bayes filter."""
    models: list[LearnerModel] = []
    others = [name for name in LEARNERS if name != IDEAL]
    for name in [BAYES if rules.task is None or has_own_filter(rules.task) else IDEAL, *others]:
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
