"""Each standard task's main model beside the same model and priors in CmdStan: their times and posteriors.

Run from the checkout, where CmdStan is installed: ``python -m benchmarks.belief_stan [--tasks ...] [--people ...]``.
Stan runs four chains of 500 warm-up iterations and up to 1,000 draws, and is charged only for as many draws as it
needed. It is stopped once it has taken both 15 times as long as we did, and five minutes. Times are CPU seconds.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from cmdstanpy import CmdStanModel, disable_logging

import revealed
from revealed.agents.population_model import OUTLIER_SHARE
from revealed.irl.inference.convergence import Diagnostics
from revealed.irl.inference.draws import end_to_end

TRIALS, WARM_UP, DRAWS, CHAINS = 120, 500, 1_000, 4
LIMIT, LEAST_LIMIT = 15, 300
TASKS = "go-nogo", "iowa", "selection", "two-step", "risk", "discounting"
ALSO_CENTRED = "risk", "discounting"
"""Stan's programs are non-centred, as is usual. Here each person's choices say so much that centred ones are faster."""


def cpu_time() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def stan_program(task: str, folder: Path) -> CmdStanModel:
    shutil.copytree(Path(__file__).with_name("stan"), folder, dirs_exist_ok=True, copy_function=shutil.copy2)
    return CmdStanModel(stan_file=folder / f"{task}.stan", stanc_options={"O1": True})


def our_compilation(task: str) -> float:
    """Return what a first fit takes beyond a second, with an empty cache. The sampler's own kernels are included."""
    log = f"r.simulate_belief(task={task!r}, people=3).log"
    code = f"import revealed as r; r.fit_belief({log}, task={task!r}, max_iterations=4)"
    with tempfile.TemporaryDirectory() as cache:
        times = [cpu_time()]
        for _ in range(2):
            subprocess.run(
                [sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            times.append(cpu_time())
    return 2 * times[1] - times[0] - times[2]


def stan_data(fit, centred: int) -> dict:
    """Return the fitted trials, and the priors of the fit's own population."""
    model, population = fit.model, fit.posterior.hierarchy.population
    trials, people, size = model.sequences(fit.log), len(fit.people_ids), len(model.names)
    scale, centre = population.prior.precision.diagonal() ** -0.5, population.prior.centre
    shown = [int(code) if code.isdecimal() else at for at, code in enumerate(fit.rules.stimuli)]
    columns = {name: trials[name] for name in ("choice", "observation", "pay")}
    columns["stimulus"] = np.take(shown, trials["stimulus"]) if shown else 0 * trials["choice"]
    inputs = [
        fit.log.numbers(name).to_numpy().reshape(people, -1) for name in model.inputs if name != "stimulus"
    ]
    return {name: column.reshape(people, -1) for name, column in columns.items()} | {
        "people": people,
        "trials": len(fit.log) // people,
        "size": size,
        "inputs": len(inputs),
        "input": np.stack(inputs, axis=1) if inputs else [],
        "centre": centre[:size],
        "width": scale[:size],
        "log_spread_centre": centre[population.log_spreads],
        "spread_width": scale[population.log_spreads],
        "broad_scale": np.exp(population.broad[size : 2 * size]),
        "regression_scale": scale[-1],
        "outlier_share": OUTLIER_SHARE,
        "centred": centred,
    }


def stan_fit(program: CmdStanModel, data: dict, seed: int, limit: float) -> tuple[np.ndarray, float, bool]:
    """Return the population's draws [chain, draw, each], the time to converge or else that spent, and which."""
    start, length = cpu_time(), {"iter_warmup": WARM_UP, "iter_sampling": DRAWS, "timeout": limit / CHAINS}
    options = {
        "chains": CHAINS,
        "parallel_chains": 1,
        "inits": 0.5,
        "save_warmup": True,
        "show_progress": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        with suppress(TimeoutError):
            program.sample(data, **length, **options, seed=seed, output_dir=folder)
        seconds = cpu_time() - start
        chains = [pd.read_csv(path, comment="#").dropna() for path in Path(folder).glob("*.csv")]
    made = min(map(len, chains))
    draws = np.array(
        [chain.filter(regex="^(location|log_spread|regression)")[WARM_UP:made] for chain in chains]
    )
    for count in range(100, made - WARM_UP + 1, 50):
        if Diagnostics.of(draws[:, :count]).shortfall.max() <= 1:
            needed, all_steps = (
                sum(each["n_leapfrog__"][:end].sum() for each in chains) for end in (WARM_UP + count, None)
            )
            return draws, seconds * needed / all_steps, True
    return draws, seconds, False


def compare(task: str, people: int, program: CmdStanModel, seed: int) -> None:
    steps = TRIALS * (2 if task == "two-step" else 1)
    log = revealed.simulate_belief(task=task, people=people, steps=steps, seed=seed).log
    revealed.fit_belief(log, task=task, max_iterations=4)  # loads the kernels
    start = cpu_time()
    fit = revealed.fit_belief(log, task=task, seed=seed)
    ours, our_draws = cpu_time() - start, end_to_end(fit.posterior.draws.vector)
    for centred in range(1 + (task in ALSO_CENTRED)):
        draws, theirs, converged = stan_fit(
            program, stan_data(fit, centred), seed, max(LIMIT * ours, LEAST_LIMIT)
        )
        over, agreement, draws = "" if converged else "over ", " | ", end_to_end(draws)
        if len(draws) >= 400:
            gaps = np.abs(draws.mean(axis=0) - our_draws.mean(axis=0)) / our_draws.std(axis=0)
            ratios = our_draws.std(axis=0) / draws.std(axis=0)
            agreement = f"{gaps.max():.2f} | {ratios.min():.2f} to {ratios.max():.2f}"
        name, own = f"`{task}`{', centred' * centred}", f"{ours:.1f} s{', unconverged' * (not fit.converged)}"
        print(
            f"| {name} | {people} | {own} | {over}{theirs:.0f} s | {over}{theirs / ours:.1f}× | {agreement} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=TASKS, choices=TASKS)
    parser.add_argument("--people", nargs="*", type=int, default=[20, 200])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--programs", type=Path, help="Keep Stan's programs here, and do not time compiling.")
    options, programs = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder, disable_logging():
        for task in options.tasks:
            start = cpu_time()
            programs[task] = stan_program(task, options.programs or Path(folder))
            if not options.programs:
                print(
                    f"Compiling {task}: Stan {cpu_time() - start:.0f} s, ours {our_compilation(task):.0f} s",
                    flush=True,
                )
        print("| Task | People | Ours | CmdStan | Ratio | Largest gap in means | Ratio of deviations |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for people in options.people:
            for task, program in programs.items():
                compare(task, people, program, options.seed)


if __name__ == "__main__":
    main()
