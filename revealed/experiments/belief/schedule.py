"""Playing an agent through the sessions of a real log (docs/belief.md, "The log's own schedule").

The copy has the log's people, session lengths, missed trials, stimuli and inputs. Where the world moves whatever
people do, it also has the log's hidden states, given by a column or else drawn from their posterior given the outcomes
that a choice follows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.belief.rollout import Respond, dynamics, play, scheduled
from revealed.agents.belief.rules import Rules, followed_by_choice
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.belief.catalogue import name_of, reversal_task
from revealed.envs.belief.experiments import COMMON, TWO_STEP, Columns, places
from revealed.envs.belief.task import BeliefTask, pick
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.spelling import code

_NEIGHBOURS = {None: 2, TWO_STEP: 4}
"""Where pay may drift, an arm brings what it did on one of this many pulls before or after. Elsewhere, on any."""
_BORROWED = 20
"""There, other sessions count as so many further pulls. A few lucky ones would otherwise make an arm a sure thing."""


@dataclass(frozen=True, eq=False)
class Schedule:
    """The design of a log, to be played again."""

    log: BeliefLog
    rules: Rules
    world: BeliefTask | None
    """None where outcomes are taken from the log's own."""
    states: IntArray | None
    """The hidden state that gave each outcome [event], if it is known."""

    @classmethod
    def of(cls, log: BeliefLog, rules: Rules, column: str | None = None) -> Self:
        """``column`` is a label with each trial's hidden state: its number, or for a bandit the best arm."""
        world, bandit = rules.task, rules.task is None or name_of(rules.task) == "reversal"
        if rules.experiment or (bandit and not rules.plain):
            world = None
        elif rules.actions == 2 and rules.binary and bandit:
            world = _likeliest_reversal(log, rules)
        count = world.states if world else rules.actions
        return cls(log, rules, world, None if column is None else read_states(log, column, count))

    @cached_property
    def passive(self) -> bool:
        """Whether the world moves alike under every action, and is small enough to infer its states."""
        world = self.world
        return world is not None and not world.large and np.allclose(world.transition, world.transition[0])

    @property
    def best_actions(self) -> IntArray | None:
        """The action that pays most on each trial [event], if the ``states`` are known."""
        if self.states is None or (world := self.world) is None:
            return self.states
        rewards = world.reward if world.payout is None else (world.signals @ world.payout).T
        return np.asarray(rewards.argmax(axis=1)[self.states])

    def with_states(self, rng: np.random.Generator) -> Self:
        """Draw the ``states``, by forward filtering and backward sampling, unless known or moved by choices."""
        if self.states is not None or not (self.world and self.passive):
            return self
        log, moves = self.log, self.world.transition[0] + 1e-12
        beliefs = self.world.signals[log.actions, :, self.rules.trials(log)["observation"]] + 1e-12
        beliefs[~followed_by_choice(log)] = 1
        steps = [log.offsets[:-1][log.lengths > step] + step for step in range(log.lengths.max())]
        for step, events in enumerate(steps):
            joint = beliefs[events] * ((beliefs[events - 1] if step else self.world.initial) @ moves)
            beliefs[events] = joint / joint.sum(axis=1, keepdims=True)
        states, goes_on = np.zeros(len(log) + 1, np.int64), np.roll(log.positions > 0, -1)
        for events in reversed(steps):
            onward = np.where(goes_on[events, None], moves.T[states[events + 1]], 1)
            states[events] = pick((beliefs[events] * onward).cumsum(axis=1), rng.random(len(events)))
        return replace(self, states=states[:-1])

    def resized(self, sessions: IntArray, owners: IntArray, steps: int | None = None) -> Self:
        """Give ``sessions`` to new people, as ``EventLog.regrouped`` does. Each is cut or repeated to ``steps``."""
        log = self.log.regrouped(sessions, owners)
        if steps:
            log = log.take((log.offsets[:-1, None] + np.arange(steps) % log.lengths[:, None]).ravel())
            log.table["step"] = log.positions
        return replace(self, log=log, states=None)

    def play(self, agent: Any, rng: np.random.Generator, rows: IntArray | None = None) -> BeliefLog:
        """Return a log like this one, in which ``agent`` chose, by its ``rows`` [event] of values if given."""
        rules, log = self.rules, self.log
        log = log.with_offsets(log.offsets[log.person_offsets]) if rules.carry_over else log
        respond = self.with_states(rng)._responder(len(log.lengths), rng)
        agent.reset(rules.task, log.session_person, rng)
        shown = {**rules.trials(log).columns, **({} if rows is None else {"row": rows})}
        return play(agent, log, respond, rules, shown if isinstance(agent, LearnerAgent) else {}).log

    def _responder(self, sessions: int, rng: np.random.Generator) -> Respond:
        world, rules, states = self.world, self.rules, self.states
        if world is None:
            return scheduled(self._outcomes(rng), rules)
        if states is None or not self.passive:
            return dynamics(world, sessions, rng)
        signals, told = world.signals.cumsum(axis=-1), (self.log.observations != MISSED)

        def respond(events: IntArray, actions: IntArray, last: IntArray) -> Columns:
            observations = pick(signals[actions, states[events]], rng.random(len(events)))
            pay = {} if rules.task else {"pay": rules.payout[observations]}
            return {"observation": np.where(told[events], observations, rules.observations), **pay}

        return respond

    def _outcomes(self, rng: np.random.Generator) -> Columns:
        """Return what each arm would bring [event, arm]: what it did on a trial of the same session and stimulus."""
        log, rules = self.log, self.rules
        if rules.observations == 1:
            return {}
        session, arms, count = np.arange(len(log.lengths)).repeat(log.lengths), log.actions, rules.actions
        trials, counted, outcomes = rules.trials(log), followed_by_choice(log), {}
        if rules.experiment == TWO_STEP:
            place, planets = places(np.roll(log.observations, 1)), log.observations >= 2
            counted, arms, count = counted & ~planets & (place > 0), arms + 2 * (place == 2), 4
            crossed = np.bincount(session, planets * ((log.observations - 2 != log.actions) - 0.5)) > 0
            outcomes["planet"] = np.arange(2) ^ (crossed[session] ^ (rng.random(len(log)) > COMMON))[:, None]
        stimulus, near = trials.columns.get("stimulus", 0 * arms), _NEIGHBOURS.get(rules.experiment, 0)
        pools = [
            (session * (stimulus.max() + 1) + stimulus, near, 0 if near else _BORROWED),
            (stimulus, 0, 0),
            (0 * stimulus, 0, 0),
        ]
        donors = np.full((len(log), count), -1)
        for arm, (pool, reach, borrowed) in product(range(count), pools):
            own = donors[:, arm]
            own[own < 0] = _donors(pool, counted & (arms == arm), reach, borrowed, rng)[own < 0]
        donors = np.where(donors < 0, rng.choice(np.flatnonzero(counted), donors.shape), donors)
        unseen = (log.observations == MISSED) & (rules.experiment != TWO_STEP)
        outcomes["pay"] = np.where(unseen[:, None], np.nan, trials["pay"][donors])
        return outcomes | {name: log.numbers(name).to_numpy()[donors] for name in rules.outcomes}


def _donors(
    pool: IntArray, pulled: BoolArray, reach: int, borrowed: int, rng: np.random.Generator
) -> IntArray:
    """Draw for each event one of those ``pulled`` in its ``pool``, within any ``reach`` of them.

    It is -1 if there is none, or if the draw falls on one of so many that are to be ``borrowed``.
    """
    keys = pool * len(pool) + np.arange(len(pool))
    pulls = np.sort(keys[pulled])
    first, here, stop = pulls.searchsorted([pool * len(pool), keys, (pool + 1) * len(pool)])
    if reach:
        first, stop = np.maximum(first, here - reach), np.minimum(stop, here + reach)
    drawn = rng.integers(first, np.maximum(stop + borrowed, first + 1))
    return np.where(drawn < stop, np.append(pulls, 0).take(drawn, mode="clip") % len(pool), -1)


def first_trials(log: BeliefLog, steps: int, events: int) -> BeliefLog:
    """Keep each session's first ``steps`` trials, and the first people, up to about ``events`` in all."""
    log = log.select(log.positions < steps)
    return log.select_sessions(log.offsets[:-1] < events)


def _likeliest_reversal(log: BeliefLog, rules: Rules) -> BeliefTask:
    """Estimate a two-armed world's pay rates and switch rate from the outcomes, by maximum likelihood."""
    model, sequences, counted = learner_model(Reversal, rules), rules.trials(log), followed_by_choice(log)

    def values(shift: FloatArray) -> FloatArray:
        return model.values(model.centre + np.pad(shift, (0, 3)))

    def loss(shift: FloatArray) -> float:
        surprise = model.trace(sequences, np.tile(values(shift), (len(sequences), 1)))[1]["surprise"]
        return float(surprise[counted].sum() + shift @ shift / 8)

    return reversal_task(*values(minimize(loss, np.zeros(3), method="L-BFGS-B", tol=1e-6).x)[:3])


def read_states(log: BeliefLog, column: str, count: int) -> IntArray:
    """Return the hidden state [event], of so many, that the label ``column`` gives by number or as an arm's code."""
    codes = {str(number): number for number in range(count)}
    if log.reader_state and len(arms := log.reader_state.codings[0].numbers) == count:
        codes = dict(arms)
    cells = log.table[log.label_named(column)].astype(object).ffill().bfill()
    states = cells.map({cell: codes.get(code(str(cell))) for cell in cells.unique()})
    if states.isna().any():
        raise ValueError(
            f"The schedule column {column!r} has {cells[states.isna()].iloc[0]!r}, but must give each trial's best "
            f"arm or hidden state: one of {', '.join(codes)}."
        )
    return np.asarray(states, dtype=np.int64)
