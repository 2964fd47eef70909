"""Effective draws a second: our sampler beside nutpie's NUTS, on the same satiation model and the same kernels.

Run from the checkout: ``python -m benchmarks.engine_nutpie [PEOPLE...]``. For NUTS the outliers are summed out,
and rationality is non-centred. Both get four chains and all cores, and their times include the warm-up.
"""

import sys
import time

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

import revealed
from revealed.agents import population_kernels as kernels
from revealed.agents.shopping.satiation import Satiation
from revealed.irl.inference.convergence import Diagnostics
from revealed.irl.inference.hierarchy import Hierarchy
from revealed.irl.inference.target import Target


def log_density(target: Target):
    """Return the log density and its gradient, over the hyperparameters and then each person's parameters."""
    population, people = target.population, len(target)
    size, own = len(population.start), population.personal
    mean, log_spread = own - 1, population.log_spreads.start  # of rationality, which follows the weights
    slots, log_shares = np.arange(2).repeat(people), population.log_shares(np.ones(1))[:, None]

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        vector = point[:size]
        position = population.with_shared(point[size:].reshape(people, own), vector)
        spread = np.exp(vector[log_spread])
        offsets = spread * position[:, mean]
        position[:, mean] = vector[mean] + offsets

        lanes, classes = np.tile(position[:, :own].T, 2).copy(), np.hstack(population.classes(vector))
        by_lanes, slopes = np.zeros(lanes.shape), np.zeros((2 * own, 2 * people))
        prior = kernels.log_density(population.shape, classes, slots, lanes, by_lanes, slopes)
        each = np.logaddexp(*(joint := prior.reshape(2, -1) + log_shares))
        chances = np.exp(joint - each)
        likelihood, gradient = target.likelihood(position[None])
        (value,), (by_vector,) = kernels.log_prior(population.prior, vector[None].copy())
        by_vector += population.matrix.T @ (slopes[:, :people] @ chances[0])
        by_own = gradient[0, :, :own] + np.einsum("cp,kcp->pk", chances, by_lanes.reshape(own, 2, -1))
        by_vector[population.shared] += gradient[0, :, own:].sum(axis=0)
        by_vector[mean] += by_own[:, mean].sum()
        by_vector[log_spread] += by_own[:, mean] @ offsets + people
        by_own[:, mean] *= spread
        total = value + likelihood.sum() + each.sum() + people * vector[log_spread]
        return float(total), np.append(by_vector, by_own)

    return evaluate


def nuts(target: Target) -> np.ndarray:
    """Return draws [chain, draw, hyperparameter]."""
    centre, weights = target.population.prior.centre, target.population.weights
    start = np.append(centre, np.tile([*centre[:weights], 0], len(target)))
    model = from_pyfunc(
        len(start),
        lambda: log_density(target),
        lambda *_: lambda position: {"vector": position[: len(centre)].copy()},
        [np.dtype(float)],
        [centre.shape],
        ["vector"],
        make_initial_point_fn=lambda seed: start + np.random.default_rng(seed).normal(0, 0.2, len(start)),
    )
    with np.errstate(all="ignore"):
        return (
            nutpie.sample(model, chains=4, draws=500, seed=0, progress_bar=False)
            .posterior["vector"]
            .to_numpy()
        )


def main(sizes: list[int]) -> None:
    revealed.fit_shopping(revealed.simulate_shopping(people=2).log, reward="satiation")  # compiles
    print("| People | Sampler | Time | Fewest effective draws | A second | Largest gap in means |")
    print("|--:|---|--:|--:|--:|--:|")
    for people in sizes:
        log = revealed.simulate_shopping(people=people).log
        model, found = Satiation(log.pages), []
        samplers = {
            "Ours": lambda: revealed.fit_model(model, log).draws.vector,  # noqa: B023
            "nutpie": lambda: nuts(Hierarchy(model).target(log)),  # noqa: B023
        }
        for name, sample in samplers.items():
            start = time.perf_counter()
            found.append(draws := sample())
            seconds, fewest = time.perf_counter() - start, Diagnostics.of(draws).effective_draws.min()
            gap = (
                np.abs(draws.mean(axis=(0, 1)) - found[0].mean(axis=(0, 1))) / found[0].std(axis=(0, 1))
            ).max()
            cells = (
                people,
                name,
                f"{seconds:.1f} s",
                f"{fewest:.0f}",
                f"{fewest / seconds:.1f}",
                f"{gap:.2f} sd",
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main([int(people) for people in sys.argv[1:]] or [30])
