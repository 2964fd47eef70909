"""Each standard task's main model beside the same model and priors in CmdStan: the time to converge, and the posteriors.

Run from the checkout, where CmdStan is installed: ``python -m benchmarks.belief_stan [--tasks ...] [--people ...]``.
Stan runs four chains of 500 warm-up iterations and 1,000 draws, in the faster of its two parametrisations. It is
charged for its warm-up and for only as many draws as it needed. Times are CPU seconds.
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanModel, disable_logging

import revealed
from revealed.agents.population_model import OUTLIER_SHARE
from revealed.irl.inference.convergence import Diagnostics

TRIALS, DRAWS = 120, 1_000
CENTRED = {"go-nogo": 0, "iowa": 0, "selection": 0, "two-step": 0, "risk": 1, "discounting": 1}
"""Whether Stan converges sooner with people's own parameters, or with their standardised residuals."""


def cpu_time() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def stan_program(task: str, folder: Path) -> CmdStanModel:
    shutil.copytree(Path(__file__).with_name("stan"), folder, dirs_exist_ok=True, copy_function=shutil.copy2)
    return CmdStanModel(stan_file=folder / f"{task}.stan", stanc_options={"O1": True})


def our_compilation(task: str) -> float:
    """Return what a first fit takes beyond a second, with an empty cache. The sampler's own kernels are included."""
    code = f"import revealed as r; r.fit_belief(r.simulate_belief(task={task!r}, people=3).log, task={task!r}, max_iterations=4)"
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


def stan_fit(program: CmdStanModel, data: dict, seed: int) -> tuple[np.ndarray, float, bool]:
    """Return the population's draws [chain, draw, each], the time to converge, and whether it did."""
    start, length = (
        cpu_time(),
        {"iter_warmup": 500, "iter_sampling": DRAWS, "chains": 4, "parallel_chains": 1},
    )
    with tempfile.TemporaryDirectory() as folder:
        fit = program.sample(data, **length, seed=seed, inits=0.5, output_dir=folder, show_progress=False)
        seconds, text = cpu_time() - start, "".join(path.read_text() for path in Path(folder).glob("*.csv"))
        draws = np.hstack([fit.stan_variable(name) for name in ("location", "log_spread", "regression")])
    warm_up, sampling = (
        sum(map(float, re.findall(rf"([\d.]+) seconds \({part}", text))) for part in ("Warm", "Sampl")
    )
    draws = draws.reshape(4, DRAWS, -1)
    enough = (
        count for count in range(100, DRAWS + 1, 50) if Diagnostics.of(draws[:, :count]).shortfall.max() <= 1
    )
    needed = next(enough, None)
    return (
        draws,
        seconds * (warm_up + sampling * (needed or DRAWS) / DRAWS) / (warm_up + sampling),
        bool(needed),
    )


def compare(task: str, people: int, program: CmdStanModel, seed: int, centred: int) -> str:
    log = revealed.simulate_belief(
        task=task, people=people, steps=TRIALS * (1 + (task == "two-step")), seed=seed
    ).log
    revealed.fit_belief(log, task=task, max_iterations=4)  # loads the kernels
    start = cpu_time()
    fit = revealed.fit_belief(log, task=task, seed=seed)
    ours, our_draws = cpu_time() - start, fit.posterior.draws.vector
    draws, theirs, converged = stan_fit(program, stan_data(fit, centred), seed)
    deviation, stan_deviation = our_draws.std(axis=(0, 1)), draws.std(axis=(0, 1))
    gap = np.abs(draws.mean(axis=(0, 1)) - our_draws.mean(axis=(0, 1))) / deviation
    over, ratios = "" if converged else "over ", deviation / stan_deviation
    return (
        f"| `{task}` | {people} | {ours:.1f} s{'' if fit.converged else ', unconverged'} | {over}{theirs:.0f} s | "
        f"{over}{theirs / ours:.0f}× | {gap.max():.2f} | {ratios.min():.2f} to {ratios.max():.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=list(CENTRED), choices=list(CENTRED))
    parser.add_argument("--people", nargs="*", type=int, default=[20, 200])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--programs", type=Path, help="Keep Stan's programs here, and leave out the times to compile."
    )
    parser.add_argument("--other", action="store_true", help="Give Stan the other parametrisation.")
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
                print(compare(task, people, program, options.seed, CENTRED[task] ^ options.other), flush=True)


if __name__ == "__main__":
    main()
