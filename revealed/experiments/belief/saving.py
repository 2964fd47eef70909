"""A belief fit again, from what ``BeliefFit.archive`` stored."""

from collections.abc import Mapping
from typing import Any

from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners import LearnerChoice
from revealed.agents.belief.learners.catalogue import learner_model
from revealed.envs.belief.task import BeliefTask
from revealed.experiments.belief.settings import LATENT, MODELS
from revealed.irl.belief.baselines import Baselines
from revealed.irl.belief.comparison import BeliefComparison
from revealed.irl.belief.contest import ModelComparison
from revealed.irl.belief.fingerprint import changed_bounds, changed_learner
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.information import Information
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.inference import Posterior
from revealed.logs.outline import LogOutline


def restore(content: Mapping[str, Any], model: LearnerChoice | None = None) -> BeliefFit:
    """Return the fit. A user's own ``model`` must be given again: a file never chooses what code runs."""
    name, task = content["name"], content["rules"]["task"]
    lowest = content["rules"]["middle"] - content["rules"]["span"] / 2  # what release 0.2.0 took for no pay
    rules = Rules(**{"unpaid": lowest} | content["rules"] | {"task": task and BeliefTask.read(task)})
    contest = ModelComparison(None, rules)
    contest.done = BeliefComparison(
        *map(content["comparison"].get, ("nats", "trials", "covariance", "held_out"))
    )
    shared = {key: content[key] for key in ("method", "converged", "stop_reason")}
    shared |= {"fitted_log": None, "rules": rules, "contest": contest}
    if model is not None and name in MODELS and model != name:
        raise ValueError(f"This is a fit of the built-in model {name}, so it takes no other model.")
    fit: BeliefFit
    if name == LATENT:
        people = {person: BeliefModel(**tables) for person, tables in content["people"].items()}
        fit = TabularFit(
            model=BeliefModel(**content["tables"]), people=people, details=content["details"], **shared
        )
        vars(fit)["final_latents"] = content["final_latents"]
    else:
        if model is None and name not in MODELS:
            raise ValueError(
                f"This is a fit of your own learner, {name}. Give it again, with --model or model=."
            )
        learner = learner_model(model or name, rules)
        posterior = Posterior.restore(learner, content["posterior"])
        if change := _change(learner, posterior, content):
            raise ValueError(
                f"This is a fit of {name}, and {learner.name} is not that learner as it was then: {change}. Give the "
                "learner that was fitted, or fit the log again."
            )
        learner.name = name
        fit = ParameterFit(model=learner, posterior=posterior, **shared)
        vars(fit).update(parameters=content["parameters"], population=content["population"])
    vars(fit).update(
        outline=LogOutline.restore(content["outline"]),
        baselines=Baselines(**content["baselines"]),
        information=Information(**content["information"]),
    )
    return fit


def _change(learner: LearnerModel, posterior: Posterior, content: Mapping[str, Any]) -> str | None:
    """Say how ``learner`` differs from the fitted one. A fit of release 0.2.0 has no fingerprint."""
    if _class_of(learner.name) != _class_of(content["name"]):
        return "it is another class"
    if posterior.states.shape[1] != learner.memory_size:
        return (
            f"it held {posterior.states.shape[1]} numbers between trials, and now holds {learner.memory_size}"
        )
    if "fingerprint" in content:
        return changed_learner(learner, content["fingerprint"])
    return changed_bounds(learner, posterior, content["population"])


def _class_of(name: str) -> str:
    """A learner's class may have moved to another module since it was fitted."""
    return name.rpartition(":")[2]
