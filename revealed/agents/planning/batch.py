"""The chances of people's choices and the gradient of their log-likelihood, with a plan in each lane.

Pooling plans millions of times in one task. A test holds this equal to automatic differentiation of value iteration.
"""

from typing import Any, NamedTuple

import numpy as np

from revealed.agents.planning.bellman import Graph, Plan, backpropagate, policy_iteration
from revealed.agents.planning.lanes import LANES, Sparse, get, multiply, put
from revealed.agents.planning.linear import Pattern
from revealed.core.compiled import assign, kernel
from revealed.core.simd import aligned_zeros

_TOLERANCE, _LEAST_TOLERANCE = 1e-3, 1e-7
"""Of the Bellman residual's length, the first times 1 − γ. The worst lane's log-likelihood is then right to 1e-3."""
_NEWTON_ACCURACY, _ADJOINT_ACCURACY = 1e-2, 1e-6


class Tallies(NamedTuple):
    """The different decisions that some people made on the way to one goal."""

    offsets: Any
    """Person ``p`` has the tallies from ``offsets[p]`` up to ``offsets[p + 1]``."""
    step: Any
    choice: Any
    times: Any
    """How often each was made, indexed [draw, tally]. One row serves every draw."""
    at_random: Any
    """The chance of the choice in a lapse."""


@kernel
def chances(
    graph: Graph,
    pattern: Pattern,
    horizon: int,
    rewards: Sparse,
    starts: Any,
    tallies: Tallies,
    behaviours: Any,
    differentiate: bool,
) -> tuple[Any, Any, Any]:
    """Return the chance [draw, tally] of each decision, and if asked the gradient of Σ times × log chance.

    ``behaviours`` and the gradient are indexed [draw, person, each term and then the discount and the lapse rate].
    Times a behaviour with a 1 appended, ``rewards`` gives the reward [choice]. ``horizon`` is 0 for none. A behaviour
    with no plan has the chance NaN.

    Policy iteration starts from the values ``starts`` [batch of lanes, state × lane], of which one row serves every
    batch. Those that it finds are returned last, as the best ``starts`` for a second call with the same behaviours.
    """
    (draws, people, width), (offsets, steps, choices, times, at_random) = behaviours.shape, tallies
    result, gradient = np.empty((draws, len(choices))), np.empty_like(behaviours)
    given, rows, plans = np.ones((width + 1, LANES)), max(horizon, 1), draws * people
    values = aligned_zeros((horizon + 1) * graph.transitions.width, LANES).reshape(horizon + 1, -1, LANES)
    policy = aligned_zeros(rows * len(graph.choice_state), LANES).reshape(rows, -1, LANES)
    flow, found = np.empty_like(policy), np.empty((-(-plans // LANES), starts.shape[1]))
    for batch in range(len(found)):
        lanes = [divmod(min(batch * LANES + lane, plans - 1), people) for lane in range(LANES)]
        for lane, (draw, person) in enumerate(lanes):
            assign(given[:width, lane], behaviours[draw, person])
        assign(values[0].ravel(), starts[batch % len(starts)])
        plan = Plan(multiply(rewards, given, transposed=False), get(given, width - 2), values, policy)
        tolerance = _TOLERANCE * (1 - plan.discount) + _LEAST_TOLERANCE
        solved = policy_iteration(graph, pattern, plan, True, tolerance, _NEWTON_ACCURACY)[0] >= 0
        assign(found[batch], values[0].ravel())
        flow.fill(0.0)
        for lane, (draw, person) in enumerate(lanes):
            lapse, by_lapse = given[width - 1, lane] if solved[lane] else np.nan, 0.0
            for tally in range(offsets[person], offsets[person + 1]):
                planned = policy[steps[tally], choices[tally], lane]
                result[draw, tally] = chance = (1 - lapse) * planned + lapse * at_random[tally] + 1e-300
                weight = times[draw % len(times), tally] / chance
                flow[steps[tally], choices[tally], lane] = weight * (1 - lapse) * planned
                by_lapse += weight * (at_random[tally] - planned)
            gradient[draw, person, -1] = by_lapse
        if differentiate:
            by_reward, by_discount = backpropagate(graph, pattern, plan, flow, _ADJOINT_ACCURACY)
            slopes = multiply(rewards, by_reward, transposed=True)
            put(slopes, width - 2, by_discount)
            for lane, (draw, person) in enumerate(lanes):
                assign(gradient[draw, person, :-1], slopes[:, lane])
    return result, gradient, found
