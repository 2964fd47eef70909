"""What each hand-written gradient and special kernel of the belief task buys: the same job with it switched off.

Run from the checkout, on one thread: ``NUMBA_NUM_THREADS=1 python -m benchmarks.belief_parts [PART...]``.
"""

import inspect
import math
import re
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numba
import numpy as np

import revealed
from benchmarks.belief_recovery import door_task
from revealed.agents.belief import catalogue, compiling, grid, kernel, planner
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Learner, Rules
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners import bayes, reversal_gradient
from revealed.agents.belief.learners.rescorla_wagner import RescorlaWagner
from revealed.agents.belief.learners.reversal import Reversal
from revealed.irl.belief import ascent, conditional, fisher, fitting
from revealed.irl.belief.likelihood import Likelihood

REVERSAL, TIGER, EVEN = revealed.reversal_task(), revealed.tiger_task(), [[0.5, 0.5]] * 2
TIGER_BY_GRID = replace(TIGER, believed={"emission": [[["ear", "rest"], ["rest", "ear"]], EVEN, EVEN]})


class OwnDeltaRule(RescorlaWagner):
    """Compiled as a user's learner is, and so never kept on disk."""

    differentiable = False


# A problem takes whether the part is on, and returns the job to time.


def learner_fit(name, task, people, steps, **options):
    def problem(on):
        log = revealed.simulate_belief(task=task, people=people, steps=steps).log
        model = learner_model(name, Rules.of_task(task))
        compiling._kernels.clear()
        trials = model.sequences(log)
        positions = np.tile(model.centre, (1, people, 1))
        model.likelihood(trials)(positions), model.probabilities(trials, positions)  # compiles
        return partial(revealed.fit_model, model, log, **options)

    return problem


def likelihoods(task, without=None):
    def problem(on):
        log = revealed.simulate_belief(task=task, people=10, sessions=1, steps=200).log
        model = learner_model("bayes", Rules.of_task(task if on or without is None else without))
        likelihood = model.likelihood(model.sequences(log))
        positions = np.random.default_rng(0).normal(model.centre, 0.3, (40, 10, len(model.centre)))
        likelihood(positions[:1])
        return partial(likelihood, positions)

    return problem


def plans(on):
    learner = learner_model("bayes", Rules.of_task(door_task())).learner
    learner.parameter_values = np.array([0.9, 0.7, -0.1, 1.0, 6, 0, 0])

    def job():
        for number in range(200):
            learner.parameter_values[0] = 0.8 + number / 2000
            learner.prepare()

    job()
    return job


def table_fit(then=None, **options):
    def problem(on):
        cohort = revealed.simulate_belief(**options)
        run = partial(revealed.fit_belief, cohort.log, task=cohort.task, rivals="none")
        run(max_iterations=2)
        return partial(then, run(), on) if then else run

    return problem


def table_gradient(fit, on):
    """A difference for each entry takes one forward pass."""
    trials = fit.sequences(fit.log)
    for _ in range(1 if on else sum(table.size for table in fit.model) + 1):
        likelihood = Likelihood(fit.task, fit.model)
        likelihood.gradient(likelihood.expect(trials)[1]) if on else likelihood.total(trials)


def compare_tables(fit, on):
    again = partial(fitting.fit_tables, fit.origin.settings, fit.rules)
    replace(fit.rivals, tables=fit.rivals.tables if on else again).compare(fit.log)


def information(on):
    cohort = revealed.simulate_belief()
    return partial(
        fisher.fisher_matrix, cohort.task, cohort.models[0], Rules.of_task(cohort.task).trials(cohort.log)
    )


# Ways to switch a part off.


@numba.njit(nogil=True)
def score_trial_by_trial(buffer, duals, count, choices, closed, first, chances, draw):
    actions, total = len(buffer) - 5, 0.0
    for t in range(count):
        top, mass, lapse = -np.inf, 0.0, buffer[actions, t]
        for action in range(actions):
            top = max(top, buffer[action, t])
        for action in range(actions):
            buffer[action, t] = math.exp(buffer[action, t] - top)
            mass += buffer[action, t]
        for action in range(actions if len(chances) else 0):
            chances[draw, first + t, action] = (1 - lapse) * buffer[action, t] / mass + lapse / actions
        if choices[first + t] >= 0:
            total += math.log((1 - lapse) * buffer[choices[first + t], t] / mass + lapse / actions)
    return total


def edited(module, name, old, new):
    """Give the Bayes filter the function ``name`` from a copy of ``module`` that has ``new`` in place of ``old``."""

    def switch():
        source = inspect.getsource(module)
        assert old in source
        uncached = re.sub("@(kernel|spliced)", "@inlined", source.replace(old, new))
        exec(uncached, names := {"__name__": module.__name__})
        return patch.object(bayes, name, names[name])

    return switch


def point_based(problem):
    def on_points(on):
        with patch.object(catalogue, "DIVISIONS", {}):
            return problem(on)

    return on_points


def swap(owner, **attributes):
    return partial(patch.multiple, owner, **attributes)


BRIEF_REVERSAL = learner_fit("bayes", REVERSAL, 40, 200, brief=True)
PARTS = {
    "reversal gradient": (
        swap(Reversal, with_gradient=None),
        learner_fit("bayes", REVERSAL, 40, 200, max_iterations=200),
    ),
    "dual numbers": (
        swap(Learner, differentiable=False),
        learner_fit("rescorla-wagner", REVERSAL, 40, 200, max_iterations=200),
    ),
    "grid gradient": (
        swap(bayes.GridBeliever, with_gradient=None),
        learner_fit("bayes", door_task(), 6, 200, max_iterations=60),
    ),
    "lanes": (swap(reversal_gradient, _LANES=1, _VECTOR=1), BRIEF_REVERSAL),
    "buffered softmax": (
        swap(kernel, score=score_trial_by_trial),
        learner_fit(OwnDeltaRule, REVERSAL, 40, 200, brief=True),
    ),
    "cached values": (
        swap(LearnerModel, _cached_batch=LearnerModel._batch),
        learner_fit("ideal", REVERSAL, 10, 200, brief=True),
    ),
    "closed form": (nullcontext, likelihoods(TIGER, TIGER_BY_GRID)),
    "shared resets": (edited(grid, "plan_on_grid", "if p == 0 or not resets:", "if True:"), plans),
    "blind actions": (
        edited(planner, "plan", "(emission == emission[0]).all()", "False"),
        point_based(plans),
    ),
    "table gradient": (nullcontext, table_fit(table_gradient, sessions=30)),
    "preconditioner": (
        swap(ascent, preconditioner=lambda counts, _: np.ones_like(counts)),
        table_fit(states=10, actions=3),
    ),
    "hopeless start": (
        swap(conditional, _HOPELESS=np.inf),
        table_fit(states=15, observations=12, actions=3, sessions=40),
    ),
    "kept prior": (nullcontext, table_fit(compare_tables, sessions=30)),
    "Fisher blocks": (swap(fisher, _BLOCKS=10**9), information),
}
"""How to switch each part off, and the problem that needs it."""


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def main(names):
    BRIEF_REVERSAL(True)()  # loads the sampler
    for name in names or PARTS:
        switch_off, problem = PARTS[name]
        on = seconds(problem(True))
        with switch_off():
            off = seconds(problem(False))
        print(f"{name} | {off:.3g} s without, {on:.3g} s with | {off / on:.1f}×", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
