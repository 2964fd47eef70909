"""The constants of inference, each with its reason. None changes the posterior; they set how fast it is explored."""

import math

import numpy as np

from revealed.core.arrays import FloatArray

# Work is counted in the units of ``Model.cost``, a nanosecond each or somewhat less.
WORK_PER_SCORE = 25
"""What a step costs beyond the likelihood, for each score of each person."""
WORK_PER_STEP = 40_000
"""And for each chain, whatever the number of people."""
BUDGET = 5e10
"""The work after which sampling stops unconverged: 15 to 40 s of one core."""
MIN_AFFORDABLE_STEPS = 3_000
"""Gradients are taken by differences only if the budget allows each chain this many."""
THREADED_WORK = 150_000
"""Below this work in a step, two threads lose more in handing over Python's lock than they gain."""

CHAINS = 4
WARM_UP = ((6, 1.0), (8, 1.0), (12, 0.85), (20, 0.7), (28, 0.5), (24, 0.25), (16, 0.0))
"""Each window's iterations and ``Model.softened``. The approximation is refitted between them, so they start short."""
ROUGH_SOFTNESS = 0.3
"""After a window that is softer than this, a rough approximation will do, since another follows."""
BRIEF_WARM_UP, BRIEF_DRAWS = ((6, 1.0), (8, 0.6), (10, 0.0)), 16
"""Enough to find a population that predicts as well as the converged one."""
FIRST_DRAWS, LEAST_BUDGET, MOST_DRAWS = 128, 192, 6_000
"""A chain's draws before the first check, and the bounds on what the budget allows it."""
EARLY_STOP_DRAWS = 100
"""Sampling stops early if the whole budget would give fewer effective draws than this."""
RESTARTS, SHORTER = 2, 0.6
"""If too many trajectories diverge, sampling starts again so often, with steps this much shorter."""
KEPT_DRAWS = 250
"""People's draws are thinned to between this many for each chain and twice as many."""

JOINT_PEOPLE, JOINT_WORK = 300, 3.5e5
"""The population is learned from a sample if a log has both more people and more work in a step than this."""
COMPARISON_SAMPLE = 4
"""Effects and segments are findings about the population itself, so their sample is this many times larger."""
SAMPLED_EVENTS = 2_000
"""In a sample only so many of a person's events count, so that no crawler sets the pace."""
PEOPLE_WARM_UP = ((3, 1.0), (4, 0.75), (5, 0.5), (6, 0.25), (8, 0.0))
"""The same for people who are fitted given the population."""
PEOPLE_DRAWS, ENOUGH_PARTICLES = 60, 60
"""Their chains' draws, and the effective importance draws that make chains needless."""
LINKED_DRAWS = 20
"""The draws of each such person that a fit keeps. All people's n-th draws are under one draw of the population."""
BATCH_CELLS, BATCH_EVENTS, BATCH_SCORES = 4_000_000, 2_000, 2_500
"""The probabilities, the events and the people × parameters that are handled together. They bound the memory."""

FIRST_STEP = 0.5
LONGEST_STEP = math.pi / 2
"""In this time a standard normal's Hamiltonian flow forgets its start."""
LONGEST_POPULATION_STEP = 1.0
"""Longer steps are often accepted in a small log, but diverge in its tails."""
TRAJECTORY = 2.3
"""Going further overshoots, which halves the time that people and population take to catch up with each other."""
LIGHTNESS = 1.5
"""In the joint move the hyperparameters go this much faster than people. Being few, they add little error."""
SLOW_STEP = 0.8
"""People whose own steps are below both this and the median go more slowly in the joint move."""
MAX_STEPS, MAX_JOINT_STEPS = 6, 32
"""Where more would be needed, the posterior has walls, and more iterations serve better than longer ones."""
EARLY_MAX_STEPS = 6
"""The limit in a brief run and early in the warm-up, where finding a good population matters, and not mixing."""
WALLED_STEP, DE_PROPOSALS = 0.15, 12
"""Below this step size, add 12 differential-evolution proposals (ter Braak, 2006). Near-greedy choices need them."""
ACCEPTANCE = 0.75
"""Near the best rate for Hamiltonian moves, and on its safe side."""
GRADIENT_FREE_ACCEPTANCE = 0.35
"""The same for moves without an exact gradient, which behave more like a random walk."""
GRADIENT_FREE_MOVES, GRADIENT_FREE_JOINT_MOVES = 2, 4
"""Such moves take one likelihood each, so several are made in an iteration."""
GRADIENT_FREE_FREEDOM = 5.0
"""The degrees of freedom of the t distribution that people's moves without a gradient keep."""
PEOPLE_SHARE = 0.2
"""The likelihoods spent on people's own moves, for each one in the joint move. Only these change a component."""
AUXILIARY_PERIOD = 4
"""A joint move that follows the exact gradient moves everything well, so the others are made only once in so many."""
DIVERGENCE = 1_000.0
"""The error in energy at which a trajectory counts as divergent, as in Stan."""
TRUST = 1.0
"""The longest step in any score. Beyond it a local approximation means little."""
SEGMENT_PRIOR = 4.0
"""The Dirichlet prior on segments' shares. It keeps a segment from emptying (Frühwirth-Schnatter, 2006)."""

DIFFERENCE, FINE_DIFFERENCE = 0.01, 0.0001
"""The step of finite differences: wide enough to pass over the small kinks of a planner's values.

Along a trajectory their bias would add up, so there the fine one serves.
"""
LINE_SEARCH = (1.0, 0.4, 0.1)
"""The parts of a Newton step that are tried."""
STARTS = 24
"""The draws from the population among which the search for a mode may start."""
FIRST_ROUNDS, LATER_ROUNDS = 6, 3
"""The Newton steps from the prior, and from the mode for a part of the same sequence."""
FIRST_EVENTS, GROWTH = 250, 4
"""Long sequences can make a rugged likelihood, so they are taken in gradually."""
LATE_REFIT, OTHER_DRAWS = 200, 12
"""After so many draws, and as they triple, the approximation is fitted again; and also in a person's other component,
given so many draws there. It may hold a second mode, which chains otherwise enter and leave too seldom."""
SLOPE_DRAWS, CURVATURE_SCORES = 48, 100
"""The draws over which the approximation's slope is averaged, and the draws × scores for its curvature."""

PARTICLES = 256
"""The importance draws behind a prediction. They add about 0.002 nats to its loss."""
DEFENCE = 0.1
"""The part of them that is spread evenly over the components, in case the approximation misjudges one."""
CLIPPED = 6
"""So many of the largest weights are made equal before predicting (Koblents and Míguez, 2015)."""
HELD_OUT_DRAWS, HELD_OUT_PEOPLE = 128, 5
"""The draws of the population behind held-out evidence, and the fewest people of whom one can be left out."""


def num_steps(step: float) -> int:
    """Return how many leapfrog steps of this size come near a whole trajectory."""
    return min(max(math.ceil(0.8 * TRAJECTORY / step), 3), MAX_STEPS)


def adapt_step_size(step: FloatArray | float, chance: FloatArray, rate: float, *, exact: bool) -> FloatArray:
    """Return a ``step`` size after a Robbins-Monro update at this ``rate``, given its ``chance`` of acceptance.

    The target acceptance rate depends on whether the move has an ``exact`` gradient.
    """
    return np.minimum(
        step * np.exp(rate * (chance - (ACCEPTANCE if exact else GRADIENT_FREE_ACCEPTANCE))), LONGEST_STEP
    )
