"""From the options of ``simulate belief`` to a world, people with known beliefs, and their log."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from revealed.agents.acting import typical_people
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.cohort import BeliefCohort
from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner import LAPSE, Learner, Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners import LATENT
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.belief.learners.tiger import Tiger
from revealed.agents.belief.recurrent import recurrent_agent
from revealed.agents.belief.rollout import BeliefAgent, check_agent, drawn_trials, play_task
from revealed.agents.belief.settings import RECURRENT, CohortSettings, fitted_task
from revealed.core.checks import check_count
from revealed.core.plugins import is_plugin, load_plugin
from revealed.envs.belief.arrays import MAX_HELD
from revealed.envs.belief.experiments import Experiment
from revealed.envs.belief.task import BeliefTask
from revealed.logs.events import BeliefLog
from revealed.logs.pay import PayScale

POPULATIONS: dict[type, Any] = {
    Reversal: ((1.1, -1.1, -2.2, 1.8, 0.4), (0.5, 0.5, 0.6, 0.4, 0.4)),
    Tiger: ((0.7, -0.7, 0.3), (0.5, 0.4, 0.4)),
}
"""The mean and the spread of simulated people's positions. Other learners' are those that their priors favour."""

_REHEARSED = 10_000


def draw_cohort(settings: CohortSettings) -> BeliefCohort:
    """Simulate a cohort: its log, its task, and the truth about its people."""
    for_world, for_people, for_trials = np.random.SeedSequence(settings.seed).spawn(3)
    task, (people, sessions, steps) = settings.make_world(for_world), settings.size
    agent = _make_agent(settings, task, np.random.default_rng(for_people))
    world = (settings.experiment if isinstance(agent, LearnerAgent) else None) or task
    limits, rng = np.full((people, sessions), steps), np.random.default_rng(for_trials)
    played = play_task(world, agent, limits, rng, settings.missed)
    return replace(BeliefCohort.of(fitted_task(task) or world, agent, played), world=world)


def _make_agent(settings: CohortSettings, task: BeliefTask, rng: np.random.Generator) -> BeliefAgent:
    player, experiment = settings.player, settings.experiment
    agent = load_plugin(str(player)) if is_plugin(player) else None
    if player in (LATENT, RECURRENT) or not isinstance(agent, Learner | None):
        if experiment and (experiment.table or not fitted_task(task)):
            raise ValueError(
                f"Only a learner can play {experiment}. Any other agent can use its Gymnasium environment."
            )
        if player == LATENT:
            return _draw_latent_agents(settings, task, rng)
        if player == RECURRENT:
            return recurrent_agent(task, settings.policy, settings.seed)
        check_agent(agent, str(player))
        if settings.lapse is not None:
            raise ValueError(f"lapse applies only to the learners, and {player} is an agent.")
        return agent  # type: ignore[return-value]
    rules = _experiment_rules(experiment, fitted_task(task), rng) if experiment else Rules.of_task(task)
    learners = _draw_learners(learner_model(player, rules), settings.size[0], settings.lapse, rng)
    if fitted_task(task) or not rules.span:
        return learners
    return _on_own_scale(learners, experiment or task, settings.size[2], rng)


def _experiment_rules(experiment: Experiment, task: BeliefTask | None, rng: np.random.Generator) -> Rules:
    """Return the rules that a fit would take from a log of random choices."""
    lengths = np.full(-(-_REHEARSED // experiment.steps), experiment.steps)
    log, outcomes = drawn_trials(
        experiment, BeliefLog.from_arrays(0, 0, lengths, np.arange(len(lengths))), rng
    )
    pay = outcomes.get("pay", np.empty(0))
    rules = Rules.of_task(task) if task else Rules.of_pay(experiment.actions, pay[np.isfinite(pay)])
    return rules.showing(log, [name for name in log.inputs if name in outcomes])


def _draw_latent_agents(settings: CohortSettings, task: BeliefTask, rng: np.random.Generator) -> LatentAgent:
    shared = BeliefModel.of_world(task).blend(BeliefModel.random(task, settings.rows, rng), settings.mismatch)
    if not settings.individuality:
        return LatentAgent([shared])
    entries = settings.size[0] * (shared.transition.size + task.signals.size)
    check_count("With individuality, people × the entries of their tables", entries, 1, 10 * MAX_HELD)
    own = (BeliefModel.random(task, settings.rows, rng) for _ in range(settings.size[0]))
    return LatentAgent([shared.blend(model, settings.individuality) for model in own])


def _draw_learners(
    model: LearnerModel, people: int, lapse: float | None, rng: np.random.Generator
) -> LearnerAgent:
    population = list(model.parameters)
    if own := POPULATIONS.get(type(model.learner)):
        population = [
            replace(item, typical=float(item.value(mean)), spread=spread)
            for item, mean, spread in zip(population, *own, strict=False)
        ] + [LAPSE]
    table = LearnerAgent.of(model, typical_people(population, people, rng)).parameters
    if lapse is not None:
        if "lapse" not in table:
            raise ValueError(f"lapse does not apply to {model.name}, which has none.")
        table["lapse"] = expit(rng.normal(logit(lapse), LAPSE.spread, people))
    return LearnerAgent(model, table)


def _on_own_scale(
    agent: LearnerAgent, task: BeliefTask | Experiment, steps: int, rng: np.random.Generator
) -> LearnerAgent:
    """A fit takes a bandit's scale of pay from its log, so its players take theirs from a rehearsal of that log."""
    model, people, steps = agent.model, min(len(agent.parameters), 100), min(steps, 500)
    log, pay, _ = play_task(task, agent, np.full((people, -(-_REHEARSED // (people * steps))), steps), rng)
    rules = replace(model.rules, **PayScale.of(pay[log.observations >= 0])._asdict())
    return LearnerAgent(LearnerModel(model.name, model.source, rules), agent.parameters)
