"""Playing an agent through the sessions of a real log (docs/belief.md, "The log's own schedule").

The copy has the log's people, session lengths and missed trials. Where the world moves whatever people do, it also
has the log's hidden states, given by a column or else drawn from their posterior given the outcomes that
a choice follows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Rules, followed_by_choice
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.belief.rollout import Respond, dynamics, play
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.belief.catalogue import name_of, reversal_task
from revealed.envs.belief.task import BeliefTask, pick
from revealed.logs.events import BeliefLog
from revealed.logs.spelling import code

_NEIGHBOURS = 2
"""In a bandit with no world, an arm pays what it paid on one of this many pulls before or after."""


@dataclass(frozen=True, eq=False)
class Schedule:
    """The design of a log, to be played again."""

    log: BeliefLog
    rules: Rules
    world: BeliefTask | None
    """None for a bandit with more than two arms or amounts."""
    states: IntArray | None
    """The hidden state that gave each outcome [event], if it is known."""

    @classmethod
    def of(cls, log: BeliefLog, rules: Rules, column: str | None = None) -> Self:
        """``column`` is a label with each trial's hidden state: its number, or for a bandit the best arm."""
        world = rules.task
        if rules.actions == 2 and rules.binary and (world is None or name_of(world) == "reversal"):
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

    def play(self, agent: Any, rng: np.random.Generator) -> BeliefLog:
        """Return a log like this one, in which ``agent`` made the choices."""
        rules, respond = self.rules, self.with_states(rng)._responder(rng)
        agent.reset(rules.task, self.log.session_person, rng)
        nothing = np.array([rules.actions, rules.observations])
        log, pay, _ = play(agent, self.log, nothing, respond, show_pay=rules.task is None)
        return log if rules.task else replace(log, details=pd.DataFrame({"pay": pay}))

    def _responder(self, rng: np.random.Generator) -> Respond:
        world, rules, states = self.world, self.rules, self.states
        if world is None:
            offers = self._offers(rng)
            return lambda events, actions: (
                1 * (offers[events, actions] > rules.middle),
                offers[events, actions],
            )
        if states is None or not self.passive:
            return dynamics(world, len(self.log.lengths), rng)
        signals = world.signals.cumsum(axis=-1)

        def respond(events: IntArray, actions: IntArray) -> tuple[IntArray, FloatArray]:
            observations = pick(signals[actions, states[events]], rng.random(len(events)))
            return observations, rules.payout[observations]

        return respond

    def _offers(self, rng: np.random.Generator) -> FloatArray:
        """Return what each arm would pay [event, arm]. One that a session never tried pays as any trial might."""
        log, counted = self.log, followed_by_choice(self.log)
        offers = rng.choice(log.pay[counted], (len(log), self.rules.actions))
        for arm in range(self.rules.actions):
            pulled = counted & (log.actions == arm)
            before = np.append(0, pulled.cumsum())
            first, stop = (before[ends].repeat(log.lengths) for ends in (log.offsets[:-1], log.offsets[1:]))
            near = (before[:-1] + rng.integers(-_NEIGHBOURS, _NEIGHBOURS, len(log))).clip(first, stop - 1)
            offers[first < stop, arm] = log.pay[pulled][near[first < stop]]
        return offers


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
