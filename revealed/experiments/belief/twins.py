"""New people from a belief fit, in its task or in a changed one (docs/belief.md, "Twins and what-ifs")."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from revealed.agents.belief.cohort import BeliefCohort
from revealed.agents.belief.learners import STANDARD
from revealed.agents.belief.rollout import play_task
from revealed.agents.belief.settings import TaskChoice, TaskSettings
from revealed.agents.cohort import Cohort, Sessions
from revealed.agents.model import Parameter
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.checks import check_count
from revealed.core.ranges import joined_ranges
from revealed.envs.belief.catalogue import MAKERS, recognise
from revealed.envs.belief.experiments import EXPERIMENTS, Experiment
from revealed.envs.belief.task import MAX_EVENTS, BeliefTask
from revealed.experiments.belief.schedule import Schedule
from revealed.experiments.twins import changed_shares, twin_cohort
from revealed.irl.belief.fit import BeliefFit


class BeliefStage(NamedTuple):
    """A task in which the people of a fit can act."""

    fit: BeliefFit
    task: BeliefTask | Experiment

    @property
    def actions(self) -> Sequence[str]:
        return self.fit.codes().actions

    def play(self, model: Any, drawn: Any, limits: Sequence[IntArray], rng: np.random.Generator) -> Cohort:
        """Let the people whom ``fit.new_people`` has ``drawn`` play sessions of ``limits`` [person][session] trials."""
        check_count("The number of trials to simulate", int(np.concatenate(limits).sum()), 1, MAX_EVENTS)
        agent = self.fit.players(drawn, self.task)
        return BeliefCohort.of(self.task, agent, play_task(self.task, agent, limits, rng))


def twin(fit: BeliefFit, people: int, seed: int) -> Cohort:
    """Simulate new ``people``. Unless a table of states is the whole task, they play the log's own schedule.

    A saved fit has no log. On a standard task its people play that task's schedule, with the offers that it kept.
    """
    check_count("people", people)
    rules = fit.rules
    if fit.posterior is None or (rules.task and rules.plain):
        return twin_cohort(BeliefStage(fit, fit.task), fit, people, seed)
    usual = EXPERIMENTS[str(rules.experiment)] if rules.experiment in STANDARD else None
    if fit.origin.log is None and usual and not rules.carry_over:
        offers = {name: column[None] for name, column in rules.examples.items() if name not in rules.outcomes}
        symbols = rules.experiment == "selection" and len(rules.stimuli) == len(usual.stimuli)
        usual = replace(usual, stimuli=rules.stimuli if symbols else usual.stimuli, table=offers)
        return twin_cohort(BeliefStage(fit, usual), fit, people, seed)
    design, offsets = Schedule.of(fit.log, rules), fit.log.person_offsets
    if people != len(fit.people_ids):
        like = np.arange(people) % len(fit.people_ids)
        check_count(
            "The number of trials to simulate", len(fit.log) * people // len(fit.people_ids), 1, MAX_EVENTS
        )
        counts = np.diff(offsets)[like]
        design = design.resized(joined_ranges(offsets[like], counts), np.arange(people).repeat(counts))
    return yoked_twin(fit, design, np.random.default_rng(seed))


def yoked_twin(fit: BeliefFit, design: Schedule, rng: np.random.Generator) -> Cohort:
    """Let a new person from the fitted population play each person's part of the ``design``."""
    agent: Any = fit.agent(len(design.log.people), rng)
    truth = agent.parameters.set_axis(design.log.people).rename_axis(columns="parameter")
    return YokedCohort(log=design.play(agent, rng), task=None, truth=truth, agent=agent, design=design)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class YokedCohort(Cohort):
    """Learners who played a real log's ``design``."""

    agent: Any
    design: Schedule

    def by_session(self) -> tuple[Sequence[Parameter], FloatArray]:
        return self.agent.model.parameters, self.agent.values[self.log.session_person]

    def played_again(
        self, people: FloatArray, values: FloatArray, sessions: Sessions, rng: np.random.Generator
    ) -> Self:
        design = self.design.resized(sessions.like, sessions.person, sessions.steps)
        played = design.play(self.agent.at(values), rng, np.arange(len(values)).repeat(design.log.lengths))
        return replace(self, log=played, truth=self.truth_of(people))


def what_if(
    fit: BeliefFit, /, task: TaskChoice | None = None, *, seed: int = 0, **options: float
) -> pd.DataFrame:
    """Return each action's share in the fitted task, and in another ``task`` or under other ``options`` of it."""
    check_count("seed", seed, 0)
    before = fit.task
    after = TaskSettings(task=before if task is None else task).example
    name, own = recognise(after)
    if unknown := options.keys() - own.keys():
        raise ValueError(
            f"{min(unknown)} is no option of this task, which has {', '.join(own) or 'none'}. For any other change, "
            "give the changed task as task=."
        )
    if options:
        after = MAKERS[name](**own | options | ({"discount": after.discount} if name == "tiger" else {}))
    elif task is None:
        raise ValueError(
            "Say what changes: give another task as task=, or other values of this one's options."
        )
    if (after.nothing_seen != before.nothing_seen).any():
        raise ValueError(f"People were fitted in {before}, so they cannot play {after}: its symbols differ.")
    return changed_shares(BeliefStage(fit, before), BeliefStage(fit, after), fit, seed)
