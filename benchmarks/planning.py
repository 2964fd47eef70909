"""The speed of planning: beside econirl, on the routes, on large tasks, and of the environments.

Run from the checkout: ``python -m benchmarks.planning PART… --data DATA``, where DATA holds ``buses/`` and
``routes/``. The parts are ``buses``, ``grid``, ``routes``, ``scale``, ``sites``, ``pooled`` and ``environments``.
econirl is installed in an environment of its own, which ``--econirl FOLDER`` keeps for the next run.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import venv
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
from scipy import sparse

import revealed
from benchmarks.timing import best_times, run_command
from revealed.agents.planning.decisions import observe
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.logs.writing import write_table


def timed(work, repeats=1):
    """Return the result of ``work``, and its least wall and processor seconds."""
    seconds = []
    for _ in range(repeats):
        start, cpu = time.perf_counter(), time.process_time()
        result = work()
        seconds.append((time.perf_counter() - start, time.process_time() - cpu))
    return result, np.min(seconds, axis=0)


def against_econirl(name, log, task, discount, arguments):
    python = arguments.econirl / "bin" / "python"
    if not python.exists():
        venv.create(arguments.econirl, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "econirl==0.1.1"], check=True)
    fit, ours = timed(lambda: revealed.fit_planning(log, task, shared=True, discount=discount), 10)
    decisions = observe(log, fit.planner)
    actions, action = np.unique(task.choice_action, return_inverse=True)
    transitions = np.zeros((len(actions), task.end, task.end))
    moves = (action[task.move_choice], task.choice_state[task.move_choice], task.move_next)
    np.add.at(transitions, moves, task.move_probability)
    following = np.where(
        decisions.following < 0, task.move_next[task.move_offsets[decisions.choice]], decisions.following
    )
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            path := Path(folder, "problem.npz"),
            transitions=transitions,
            features=task.features.toarray().reshape(task.end, len(actions), -1),
            rows=np.column_stack([decisions.session, decisions.state, action[decisions.choice], following]),
            horizon=task.horizon or 0,
            discount=discount,
        )
        printed = subprocess.check_output([python, Path(__file__).with_name("planning_econirl.py"), path])
    rival = json.loads(printed.splitlines()[-1])
    theirs = (
        SharedLikelihood(fit.planner, decisions).expand(np.array(rival["optimum"]), discount).log_likelihood
    )
    wall, cpu = rival["seconds"] / ours
    times = f"ours {ours[0]:.4f} s, econirl {rival['seconds'][0]:.1f} s"
    print(f"{name}: {times}: {wall:,.0f}× ({cpu:,.0f}× in processor time)", flush=True)
    print(f"  Log-likelihood: ours {fit.log_likelihood:.6f}, at econirl's optimum {theirs:.6f}")
    return fit


def buses(arguments):
    log = revealed.read_planning_log(arguments.data / "buses/months.csv.gz")
    print(
        against_econirl(
            "Buses", log, revealed.read_moves(arguments.data / "buses/moves.csv.gz"), 0.9999, arguments
        )
    )


def grid_problem():
    task = revealed.grid_task(32, horizon=64)
    reward = dict(zip(task.terms, 0.1 * np.random.default_rng(0).standard_normal(15), strict=True))
    cohort = revealed.simulate_planning(
        task=task, reward=reward, people=1, sessions=1_000, spread=0, discount=1
    )
    return cohort.log, task


def grid(arguments):
    against_econirl("32 × 32 grid", *grid_problem(), 1.0, arguments)


def routes(arguments):
    files = (arguments.data / "routes/trips.csv.gz", arguments.data / "routes/moves.csv.gz")
    fit, seconds = timed(lambda: revealed.fit_planning(*files, shared=True, discount=1), 2)
    print(f"Routes, from the files: {seconds[0]:.1f} s ({seconds[1]:.1f} s of processor time)")
    print(f"{fit}\nLog-likelihood {fit.log_likelihood:.2f}")


def random_site(pages, seed):
    """A site unlike the generated shop: four links a page, at random, and rewards drawn for eight types."""
    rng, types = np.random.default_rng([seed, 9]), [f"type-{number}" for number in range(8)]
    steps = 1 + rng.integers((pages - 1) // 4, size=(pages, 4)).cumsum(axis=1) + np.arange(4)
    following = np.column_stack([(np.arange(pages)[:, None] + steps) % pages, np.full(pages, -1)]).ravel()
    kind = np.where(following < 0, 8, (rng.permutation(pages) % 8)[following])
    names, features = [f"page-{page}" for page in range(pages)], sparse.eye_array(9, 8, format="csr")[kind]
    task = revealed.FiniteMDP.from_moves(names, np.arange(pages).repeat(5), following, features, types)
    rewards = rng.permutation(np.linspace(-2.8, 0.0, 8))
    return replace(
        task,
        categories={"type": dict(zip(types, types, strict=True))},
        reward=dict(zip(types, rewards, strict=True)),
    )


def scale(arguments):
    print(
        "| States | Moves | Decisions | Whole command | Processor time | Peak memory | Largest error / SE |"
    )
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for pages in arguments.pages:
        task = replace(random_site(pages, 0), start=np.full(pages, 1 / pages))
        cohort = revealed.simulate_planning(
            task=task, people=1, sessions=pages // 50, spread=0, discount=0.95
        )
        with tempfile.TemporaryDirectory() as folder:
            for name in ("events.csv", "moves.csv"):
                write_table(cohort.files()[name], Path(folder, name))
            files, cpu = (f"{folder}/events.csv", "--task", f"{folder}/moves.csv"), sum(os.times()[2:4])
            seconds, memory = run_command(
                "fit", "planning", *files, "--discount", 0.95, "--out", f"{folder}/fit"
            )
            terms = pd.read_csv(f"{folder}/fit/terms.csv", index_col="term")
        error = ((terms["coefficient"] - pd.Series(task.reward)) / terms["standard_error"]).abs().max()
        sizes = f"{pages:,} | {len(task.move_next):,} | {len(cohort.log):,}"
        times = f"{seconds:.0f} s | {sum(os.times()[2:4]) - cpu:.0f} s"
        print(f"| {sizes} | {times} | {memory:.2f} GB | {error:.1f} |", flush=True)


def sites(arguments):
    """The default fit's accuracy on sites of random links."""
    columns = ["discount", "rmse", "coverage", "transfer", "transfer_unchanged", "transfer_short_sighted"]
    for seed in range(3):
        result = revealed.validate_planning(task=random_site(41, seed), seed=seed)
        scores = ", ".join(f"{name} {result.scores[name]:.3f}" for name in columns)
        print(f"{result.cohort.log.describe()}: {scores}; converged {result.fit.converged}", flush=True)


def pooled(arguments):
    small, cohort = revealed.simulate_planning(people=5), revealed.simulate_planning()
    revealed.fit_planning(small.log, small.task)  # compiles
    fit, seconds = timed(lambda: revealed.fit_planning(cohort.log, cohort.task))
    print(
        f"The default fit of {cohort.log.describe()}: {seconds[0]:.1f} s ({seconds[1]:.1f} s of processor time)"
    )
    print(f"  {fit.posterior.stop_reason}")


def environments(arguments):
    names = ("CartPole-v1", "revealed/SiteGraph-v0", "revealed/FiniteMDP-v0")
    print(
        f"| Environments | Million steps a second: {names[0]} | {names[1]} | {names[2]} |\n|--:|--:|--:|--:|"
    )

    def stepper(name, count):
        env = gymnasium.make_vec(name, count, vectorization_mode="vector_entry_point")
        env.reset(seed=0)
        actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(300, count))
        return lambda: [env.step(row) and None for row in actions]

    for count in (16, 256, 4_096):
        seconds = best_times(*(stepper(name, count) for name in names), repeats=15)
        ours = [f"{300e-6 * count / each:.1f} ({seconds[0] / each:.1f}×)" for each in seconds[1:]]
        print(f"| {count:,} | {300e-6 * count / seconds[0]:.1f} | {' | '.join(ours)} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (buses, grid, routes, scale, sites, pooled, environments)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--econirl", type=Path)
    parser.add_argument("--pages", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        given.econirl = given.econirl or Path(scratch)
        for part in given.parts:
            parts[part](given)
