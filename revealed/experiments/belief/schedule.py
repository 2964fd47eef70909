"""Playing an agent through the sessions of a real log (docs/belief.md, "The log's own schedule").

The copy has the log's people, session lengths and missed trials. Where the world moves whatever people do, it also
has the log's hidden states, given by a column or else drawn from their posterior given the outcomes that
a choice follows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from revealed.agents.belief.learner import Rules, followed_by_choice
from revealed.agents.belief.learner_model import LearnerAgent, LearnerModel
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.belief.protocol import BeliefAgent
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.envs.belief.catalogue import name_of, reversal_task
from revealed.envs.belief.task import BeliefTask, pick
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.spelling import code

_NEIGHBOURS = 2
"""In a bandit with no world, an arm pays what it paid on one of this many pulls before or after."""


@dataclass(frozen=True, eq=False)
class Schedule:
    log: BeliefLog
    rules: Rules
    world: BeliefTask | None
    """None for a bandit with more than two arms or amounts."""
    states: IntArray | None
    """The hidden state that gave each outcome [event], if a column says."""

    @classmethod
    def of(cls, log: BeliefLog, rules: Rules, column: str | None = None) -> Self:
        """``column`` is a label with each trial's hidden state: its number, or for a bandit the best arm."""
        two_armed = (
            rules.actions == 2 and rules.binary and (rules.task is None or name_of(rules.task) == "reversal")
        )
        world = _likeliest_reversal(log, rules) if two_armed else rules.task
        states = (
            None if column is None else read_states(log, column, world.states if world else rules.actions)
        )
        return cls(log, rules, world, states)

    @cached_property
    def passive(self) -> bool:
        """Whether the world moves alike under every action, and is small enough to infer its states."""
        world = self.world
        return (
            world is not None and not world.large and bool(np.allclose(world.transition, world.transition[0]))
        )

    def best_actions(self, states: IntArray) -> IntArray:
        """Return the action that pays most in each of ``states``."""
        if self.world is None:
            return states
        payout, emission, reward = self.world.payout, self.world.signals, self.world.reward
        return np.asarray((reward if payout is None else (emission @ payout).T).argmax(axis=1)[states])

    def draw_states(self, rng: np.random.Generator) -> IntArray | None:
        """Return the hidden states [event], by forward filtering and backward sampling; None if choices move them."""
        if self.states is not None or not (self.world and self.passive):
            return self.states
        log, transition, emission = self.log, self.world.transition, self.world.signals
        evidence = emission[log.actions, :, self.rules.outcomes(log)[0]] + 1e-12
        evidence[~followed_by_choice(log)] = 1
        moves, steps = transition[0] + 1e-12, _steps(log)
        for step, (_, rows) in enumerate(steps):
            joint = evidence[rows] * ((evidence[rows - 1] if step else self.world.initial) @ moves)
            evidence[rows] = joint / joint.sum(axis=1, keepdims=True)
        states = np.zeros(len(log) + 1, dtype=np.int64)
        for sessions, rows in reversed(steps):
            onward = np.where((rows + 1 < log.offsets[sessions + 1])[:, None], moves.T[states[rows + 1]], 1)
            states[rows] = pick((evidence[rows] * onward).cumsum(axis=1), rng.random(len(rows)))
        return states[:-1]

    def play(self, agent: BeliefAgent, states: IntArray | None, rng: np.random.Generator) -> BeliefLog:
        """Return a log like this one, in which ``agent`` made the choices and the world was in ``states``."""
        log, rules, world = self.log, self.rules, self.world
        actions, observations = np.full((2, len(log)), MISSED)
        pay = np.full(len(log), np.nan)
        nothing, offers = (rules.actions, rules.observations), None if world else self._offers(rng)
        seen, paid = np.tile(nothing, (len(log.lengths), 1)), np.zeros(len(log.lengths))
        hidden = world.start(rng, len(seen)) if world else np.zeros(len(seen), dtype=np.int64)
        signals = world.signals.cumsum(axis=-1) if world else np.empty(0)
        agent.reset(rules.task, log.session_person, rng)  # type: ignore[arg-type]
        for sessions, rows in _steps(log):
            played = log.actions[rows] != MISSED
            chosen = agent.act(seen, paid) if isinstance(agent, LearnerAgent) else agent.act(seen)
            chosen = chosen[sessions] * played
            if offers is not None:
                shown = (offers[rows, chosen] > rules.middle).astype(np.int64)
            elif states is not None and self.passive:
                shown = pick(signals[chosen, states[rows]], rng.random(len(rows)))
            else:
                assert world
                hidden[sessions], shown, _ = world.advance(hidden[sessions], chosen, rng)
            paid[sessions] = rules.pay(shown) if offers is None else offers[rows, chosen]
            seen[sessions] = np.where(played[:, None], np.column_stack([chosen, shown]), nothing)
            kept = rows[played]
            actions[kept] = chosen[played]
            observations[kept] = shown[played]
            pay[kept] = paid[sessions][played]
        table = log.table.assign(action=actions, observation=observations)
        return replace(
            log, table=table, details=None if rules.task else pd.DataFrame({"pay": pay}), source={}
        )

    def _offers(self, rng: np.random.Generator) -> FloatArray:
        """Return what each arm would pay [event, arm]. One that a session never tried pays as any trial might."""
        log, events = self.log, np.arange(len(self.log))
        counted = followed_by_choice(log)
        offers = rng.choice(log.pay[counted], (len(log), self.rules.actions))
        for arm in range(self.rules.actions):
            pulls = np.flatnonzero(counted & (log.actions == arm))
            bounds = np.searchsorted(pulls, log.offsets)
            first, stop = np.repeat(bounds[:-1], log.lengths), np.repeat(bounds[1:], log.lengths)
            near = np.searchsorted(pulls, events) + rng.integers(-_NEIGHBOURS, _NEIGHBOURS, len(log))
            tried = first < stop
            offers[tried, arm] = log.pay[pulls[np.clip(near, first, stop - 1)[tried]]]
        return offers


def first_trials(log: BeliefLog, steps: int, events: int) -> BeliefLog:
    """Keep each session's first ``steps`` trials, and the first people, up to about ``events`` in all."""
    lengths = np.minimum(log.lengths, steps)
    lengths[np.cumsum(lengths) - lengths >= events] = 0
    kept = np.zeros(len(log), dtype=bool)
    kept[joined_ranges(log.offsets[:-1], lengths)] = True
    return log.select(kept)


def _steps(log: BeliefLog) -> list[tuple[IntArray, IntArray]]:
    """Return, for each step, the sessions that last that long and their events."""
    lasting = (np.flatnonzero(log.lengths > step) for step in range(log.lengths.max()))
    return [(sessions, log.offsets[sessions] + step) for step, sessions in enumerate(lasting)]


def _likeliest_reversal(log: BeliefLog, rules: Rules) -> BeliefTask:
    """Estimate a two-armed world's pay rates and switch rate from the outcomes, by maximum likelihood."""
    model = LearnerModel("bayes", Reversal(), rules)
    sequences, counted = model.sequences(log), followed_by_choice(log)

    def values(scores: FloatArray) -> FloatArray:
        return model.values(np.concatenate([scores, model.centre[3:]]))

    def loss(scores: FloatArray) -> float:
        surprise = model.trace(sequences, np.tile(values(scores), (len(sequences), 1)))[1]["surprise"]
        return float(surprise[counted].sum() + ((scores - model.centre[:3]) ** 2).sum() / 8)

    high, low, switch = values(minimize(loss, model.centre[:3], method="L-BFGS-B", tol=1e-6).x)[:3]
    return reversal_task(high, low, switch)


def read_states(log: BeliefLog, column: str, count: int) -> IntArray:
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
