"""From the options of ``simulate belief`` to a world, people with known beliefs, and their log."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.cohort import BeliefCohort, play, played_cohort
from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner import LAPSE, Learner, Rules
from revealed.agents.belief.learner_model import LearnerAgent, LearnerModel
from revealed.agents.belief.learners import LATENT, name_for
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.belief.learners.tiger import Tiger
from revealed.agents.belief.protocol import BeliefAgent, check_agent
from revealed.agents.belief.recurrent import recurrent_agent
from revealed.agents.belief.settings import RECURRENT, CohortSettings, fitted_task
from revealed.core.checks import check_count
from revealed.core.plugins import is_plugin, load_plugin
from revealed.envs.belief.arrays import MAX_HELD
from revealed.envs.belief.task import BeliefTask
from revealed.logs.pay import PayScale

POPULATIONS = {
    Reversal: ((1.1, -1.1, -2.2, 1.8, 0.4), (0.5, 0.5, 0.6, 0.4, 0.4)),
    Tiger: ((0.7, -0.7, 0.3), (0.5, 0.4, 0.4)),
}
"""The mean and the spread of simulated people's scores. Other learners' are those that their priors favour."""

_REHEARSED = 10_000


def draw_cohort(settings: CohortSettings) -> BeliefCohort:
    """Simulate a cohort: its log, its task, and the truth about its people."""
    seed = settings.seed
    world, minds, trials = np.random.SeedSequence(seed).spawn(3)
    task, (people, sessions, steps) = settings.make_world(world), settings.size
    agent = _make_agent(settings, task, seed, np.random.default_rng(minds))
    return played_cohort(task, agent, people, sessions, steps, settings.missed, np.random.default_rng(trials))


def _make_agent(
    settings: CohortSettings, task: BeliefTask, seed: int, rng: np.random.Generator
) -> BeliefAgent:
    player, people = settings.player, settings.size[0]
    if player == LATENT:
        shared = BeliefModel.of_world(task).blend(
            BeliefModel.random(task, settings.rows, rng), settings.mismatch
        )
        if settings.individuality:
            entries = people * (shared.transition.size + task.signals.size)
            check_count("With individuality, people × the entries of their tables", entries, 1, 10 * MAX_HELD)
        own = (
            BeliefModel.random(task, settings.rows, rng)
            for _ in range(people if settings.individuality else 0)
        )
        return LatentAgent([shared.blend(model, settings.individuality) for model in own] or [shared])
    if player == RECURRENT:
        return recurrent_agent(task, settings.policy, seed)
    if is_plugin(player) and not isinstance(agent := load_plugin(str(player)), Learner):
        check_agent(agent, name_for(player))
        if settings.lapse is not None:
            raise ValueError(f"lapse applies only to the learners, and {player} is an agent.")
        return agent  # type: ignore[no-any-return]
    model = learner_model(player, Rules.of_task(task))
    learners = LearnerAgent(model, _draw_people(model, people, settings.lapse, rng))
    return learners if fitted_task(task) else _on_own_scale(learners, task, settings.size[2], rng)


def _on_own_scale(
    agent: LearnerAgent, task: BeliefTask, steps: int, rng: np.random.Generator
) -> LearnerAgent:
    """A fit takes a bandit's scale of pay from its log, so its players take theirs from a rehearsal of that log."""
    model, people, steps = agent.model, min(len(agent.parameters), 100), min(steps, 500)
    pay = play(task, agent, people, -(-_REHEARSED // (people * steps)), steps, 0, rng)[1]
    rules = replace(model.rules, **PayScale.of(pay)._asdict())
    return LearnerAgent(LearnerModel(model.name, model.source, rules), agent.parameters)


def _draw_people(
    model: LearnerModel, people: int, lapse: float | None, rng: np.random.Generator
) -> pd.DataFrame:
    mean, spread = model.centre, np.array([item.spread * (not item.shared) for item in model.parameters])
    if own := POPULATIONS.get(type(model.learner)):
        mean[:-1], spread[:-1] = own
    table = pd.DataFrame(model.values(rng.normal(mean, spread, (people, len(mean)))), columns=model.names)
    if lapse is not None:
        if "lapse" not in table:
            raise ValueError(f"lapse does not apply to {model.name}, which has none.")
        table["lapse"] = expit(logit(lapse) + LAPSE.spread * rng.normal(size=people))
    return table
