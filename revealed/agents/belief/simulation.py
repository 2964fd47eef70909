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
from revealed.agents.belief.learner_model import LearnerAgent, LearnerModel
from revealed.agents.belief.learners import LATENT
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.belief.learners.tiger import Tiger
from revealed.agents.belief.recurrent import recurrent_agent
from revealed.agents.belief.rollout import BeliefAgent, check_agent, play_task
from revealed.agents.belief.settings import RECURRENT, CohortSettings, fitted_task
from revealed.core.checks import check_count
from revealed.core.plugins import is_plugin, load_plugin
from revealed.envs.belief.arrays import MAX_HELD
from revealed.envs.belief.task import BeliefTask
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
    limits, rng = np.full((people, sessions), steps), np.random.default_rng(for_trials)
    return BeliefCohort.of(task, agent, play_task(task, agent, limits, rng, settings.missed))


def _make_agent(settings: CohortSettings, task: BeliefTask, rng: np.random.Generator) -> BeliefAgent:
    if (player := settings.player) == LATENT:
        return _draw_latent_agents(settings, task, rng)
    if player == RECURRENT:
        return recurrent_agent(task, settings.policy, settings.seed)
    if is_plugin(player) and not isinstance(agent := load_plugin(str(player)), Learner):
        check_agent(agent, str(player))
        if settings.lapse is not None:
            raise ValueError(f"lapse applies only to the learners, and {player} is an agent.")
        return agent  # type: ignore[no-any-return]
    learners = _draw_learners(
        learner_model(player, Rules.of_task(task)), settings.size[0], settings.lapse, rng
    )
    return learners if fitted_task(task) else _on_own_scale(learners, task, settings.size[2], rng)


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
    table = model.agent(typical_people(population, people, rng)).parameters
    if lapse is not None:
        if "lapse" not in table:
            raise ValueError(f"lapse does not apply to {model.name}, which has none.")
        table["lapse"] = expit(rng.normal(logit(lapse), LAPSE.spread, people))
    return LearnerAgent(model, table)


def _on_own_scale(
    agent: LearnerAgent, task: BeliefTask, steps: int, rng: np.random.Generator
) -> LearnerAgent:
    """A fit takes a bandit's scale of pay from its log, so its players take theirs from a rehearsal of that log."""
    model, people, steps = agent.model, min(len(agent.parameters), 100), min(steps, 500)
    pay = play_task(task, agent, np.full((people, -(-_REHEARSED // (people * steps))), steps), rng).rewards
    rules = replace(model.rules, **PayScale.of(pay)._asdict())
    return LearnerAgent(LearnerModel(model.name, model.source, rules), agent.parameters)
