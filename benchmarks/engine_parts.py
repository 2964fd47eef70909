"""What each part of the sampler buys: the same problems with the part switched off from outside.

Run from the checkout, on one thread: ``NUMBA_NUM_THREADS=1 python -m benchmarks.engine_parts [PART...]``.
To measure another part, add a line to ``PARTS``, and if need be a problem to ``PROBLEMS``.
"""

import sys
import time
from functools import cache, partial
from unittest.mock import patch

import arviz_stats.base.array  # noqa: F401  (so that no fit is timed with its import)
import numpy as np
import pandas as pd
from scipy.special import softmax

import revealed
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Rules
from revealed.agents.shopping.satiation import Satiation
from revealed.irl.inference import tuning
from revealed.irl.inference.chains import Chains
from revealed.irl.inference.convergence import diagnose_people
from revealed.irl.inference.importance import UnderPopulation
from revealed.irl.inference.people import sample_people
from revealed.irl.inference.population_moves import HMC, PopulationMoves
from revealed.irl.inference.sampler import Sampler
from revealed.irl.inference.transport import Transport

SEEDS = range(3)


def shoppers(seed, **options):
    log = revealed.simulate_shopping(seed=seed, **options).log
    return Satiation(log.pages), log


def two_kinds(seed):
    """Pages are renumbered so that half of the shoppers like the first ones best, and half the last ones."""
    model, log = shoppers(seed, people=30, pages=5)
    person = log.session_person.repeat(log.lengths)
    ranks = pd.crosstab(person, log.clicks).to_numpy().argsort().argsort()[person, log.clicks]
    clicks = np.where(person % 2, ranks, 4 - ranks)
    return model, revealed.ShoppingLog.from_arrays(log.pages, clicks, log.lengths, log.session_person)


def learners(seed, name, sessions=1, **options):
    cohort = revealed.simulate_belief(task="reversal", seed=seed, sessions=sessions, **options)
    half = (np.arange(len(cohort.log.lengths)) % 2).repeat(cohort.log.lengths).astype(str)
    log = revealed.BeliefLog(cohort.log.table.assign(half=pd.Categorical(half)))
    model = learner_model(name, Rules.of_task(cohort.task))
    model.learner.differentiable = False  # the rows without a gradient: `bayes` has its own
    return model, log


def planners(seed, people=30):
    cohort = revealed.simulate_planning(people=people, pages=12, sessions=12, seed=seed)
    with constants(WARM_UP=tuning.BRIEF_WARM_UP, MOST_DRAWS=4)():  # only its model is wanted
        fit = revealed.fit_planning(cohort.log, task=cohort.task, discount=0.8)
    return fit.posterior.model, cohort.log


def fitted(model, log, seed, **options):
    """Return a run of the whole estimator."""

    def run():
        fit = revealed.fit_model(model, log, seed=seed, **options)
        checks, sequences = fit.convergence, model.sequences(log)
        return {
            "population": min(checks.bulk_draws, checks.tail_draws),
            "people": np.quantile(fit.summaries.effective_draws, 0.1),
            "divergent %": 25 * checks.divergences / checks.sampling["draws"],
            "nats": model.likelihood(sequences)(fit.scores(16))[0].mean(),
        }

    return run


def recovered(seed, **options):
    """Return a run of a default fit of simulated shoppers, which is scored against their truth."""

    def run():
        validation = revealed.validate_shopping(seed=seed, **options)
        checks = validation.fit.posterior.convergence
        scores = {name: validation.scores[name] for name in ("l1", "coverage")}
        return scores | {"population": min(checks.bulk_draws, checks.tail_draws)}

    return run


def given_population(model, log, seed, *, chains):
    """Return a run that fits people under a known population, as in a large log or a prediction."""
    fit = revealed.fit_model(model, log, seed=seed, brief=True)
    target, given = fit.hierarchy.target(log), fit.draws.mean

    def by_chains():
        draws = sample_people(target, given, np.random.default_rng(seed)).advance(64)
        nats = target.likelihood(draws.all_positions(target.population.shared)[:, -1])[0].mean()
        return {"people": np.quantile(diagnose_people(draws.positions)[1], 0.1), "nats": nats}

    def by_importance():
        particles = UnderPopulation(target, given).posterior()
        effective = 1 / (softmax(particles.log_weights, axis=0) ** 2).sum(axis=0)
        return {"people": np.quantile(effective, 0.1), "nats": particles.evidence().mean()}

    return by_chains if chains else by_importance


def draws(count, **options):
    return partial(fitted, max_iterations=count, **options)


CHAINS, IMPORTANCE = (partial(given_population, chains=chains) for chains in (True, False))
PROBLEMS = {
    "softmax": (partial(shoppers, people=30), draws(400)),
    "greedy, to the end": (
        partial(shoppers, people=2),
        lambda model, log, seed: recovered(seed, people=60, agent="greedy"),
    ),
    "five clicks": (partial(shoppers, people=80, pages=4, sessions=1, steps=5), draws(256)),
    "segments": (two_kinds, draws(256, segments=2)),
    "reversal, to the end": (partial(learners, name="bayes", people=20, steps=100), fitted),
    "no gradient": (partial(learners, name="rescorla-wagner", people=40, steps=30), draws(200)),
    "no gradient, long": (partial(learners, name="rescorla-wagner", people=12, steps=1_000), draws(128)),
    "within": (partial(learners, name="bayes", people=16, sessions=2, steps=60), draws(256, by="half")),
    "planners": (planners, draws(160)),
    "many planners": (partial(planners, people=200), draws(160)),
    "mirrored": (partial(learners, name="bayes", people=20, steps=100), draws(2_000)),
    "large log": (partial(learners, name="rescorla-wagner", people=10_000, steps=100), draws(8)),
    "softmax, by chains": (partial(shoppers, people=100), CHAINS),
    "greedy, by chains": (partial(shoppers, people=40, agent="greedy"), CHAINS),
    "no gradient, by chains": (partial(learners, name="rescorla-wagner", people=100, steps=200), CHAINS),
    "long, by importance": (partial(shoppers, people=12, sessions=100, agent="greedy"), IMPORTANCE),
    "minority, by importance": (partial(shoppers, people=60, minority=0.1, taste_ratio=10), IMPORTANCE),
    "greedy, by importance": (partial(shoppers, people=40, agent="greedy"), IMPORTANCE),
}
"""How to simulate each problem, and how to fit it."""


def constants(**values):
    return partial(patch.multiple, tuning, **values)


def skipped(owner, method):
    return partial(patch.object, owner, method, lambda *_: None)


def transport_without(rows):
    """Hold still the last blocks of ``Transport.classes`` that ``rows`` picks (2 is δ, 3 is log t), if personal."""

    def around(target, *arguments, original=Transport.around):
        found = original(target, *arguments)
        (entries, places, _), width, every = found.jacobian, found.classes.shape[1], len(found.mean)
        block, parameter = np.divmod(places % width - width + 4 * every, every)
        entries[np.isin(block, np.arange(4)[rows]) & (parameter < target.population.personal)] = 0
        return found

    return partial(patch.object, Transport, "around", around)


def _without_shear(target, *arguments, original=Transport.around):
    found = original(target, *arguments)
    (entries, places, _), width = found.jacobian, found.classes.shape[1]
    from_the_end = width - 2 * len(found.mean) - places % width
    entries[(from_the_end > 0) & (from_the_end <= found.pairs.shape[1])] = 0
    return found._replace(skew=0 * found.skew)


def at_speed(speed):
    def move(self, state, along, end, own, original=HMC.move):
        original(self, state, along, end, own if np.isscalar(own) else speed)

    return partial(patch.object, HMC, "move", move)


def crank_nicolson(chains):
    for _ in range(tuning.GRADIENT_FREE_MOVES):
        chains._crank_nicolson()


PARTS = {
    "transport": (transport_without(slice(2, 4)), ["five clicks"]),
    "scaling": (transport_without(3), ["within"]),
    "correlations": (partial(patch.object, Transport, "around", _without_shear), ["many planners"]),
    "momenta": (at_speed(0.0), ["softmax"]),
    "slow people": (at_speed(1.0), ["within"]),
    "long trajectories": (constants(MAX_JOINT_STEPS=3), ["segments"]),
    "split HMC": (partial(patch.object, Chains, "_split_hmc", crank_nicolson), ["softmax, by chains"]),
    "differences": (constants(MIN_AFFORDABLE_STEPS=np.inf), ["no gradient", "no gradient, long"]),
    "Student's t": (constants(T_FREEDOM=1e7), ["no gradient, by chains"]),
    "centred": (skipped(PopulationMoves, "move_centred"), ["greedy, to the end"]),
    "differential evolution": (constants(DE_PROPOSALS=0), ["greedy, to the end"]),
    "softening": (
        partial(patch.object, Satiation, "softened", lambda model, _: model),
        ["greedy, to the end"],
    ),
    "stuck chains": (skipped(Sampler, "_restart_stuck_chains"), ["greedy, by chains"]),
    "refits": (skipped(Sampler, "refit"), ["greedy, by chains"]),
    "shorter steps": (constants(RESTARTS=0), ["reversal, to the end"]),
    "some short steps": (constants(SHORT_SHARE=0), ["mirrored"]),
    "redraws": (skipped(Chains, "_redraw"), ["mirrored"]),
    "importance draws": (constants(ENOUGH_PARTICLES=np.inf), ["large log"]),
    "starts": (constants(STARTS=1), ["greedy, by importance"]),
    "line search": (constants(LINE_SEARCH=(1.0,)), ["greedy, by importance"]),
    "gradual": (constants(FIRST_EVENTS=10**9), ["long, by importance"]),
    "defence": (constants(DEFENCE=1e-9), ["minority, by importance"]),
}
"""How to switch each part off, and the problems that need it."""


@cache
def runs(problem):
    simulate, fit = PROBLEMS[problem]
    model, log = simulate(0)
    revealed.fit_model(model, log.select_people(np.arange(len(log.people)) < 2), brief=True)  # compiles
    return [fit(*simulate(seed), seed) for seed in SEEDS]


def measure(problem):
    """Return the mean CPU seconds, and the effective draws a second as a geometric mean over the seeds."""
    rows = []
    for run in runs(problem):
        start = time.process_time()
        rows.append(run() | {"seconds": time.process_time() - start})
    table = pd.DataFrame(rows)
    rates = table.filter(["population", "people"]).div(table["seconds"], axis=0)
    return np.exp(np.log(rates).mean()).combine_first(table.mean())


def main(names):
    with_everything = cache(measure)
    for name in names or PARTS:
        switch_off, problems = PARTS[name]
        for problem in problems:
            on = with_everything(problem)
            with switch_off():
                off = measure(problem)
            cells = (f"{key} {on[key]:.4g} with, {off[key]:.4g} without" for key in on.index)
            print(f"{name} | {problem} | {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
