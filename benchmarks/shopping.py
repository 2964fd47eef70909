"""The search against the compiled literal search, the vector environment against CartPole, and simulation.

Run from the checkout: ``python -m benchmarks.shopping``.
"""

import math
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import revealed
from benchmarks.timing import best_times, run_command
from revealed.irl.shopping.grid.search import search_sessions
from revealed.logs.writing import write_table
from tests.irl.shopping.literal_search import literal_distances

SESSIONS = 20_000


def search() -> None:
    cohort = revealed.simulate_shopping(people=SESSIONS // 4)
    clicks, distances = cohort.log.clicks[:20], np.zeros(math.comb(29, 9), np.int64)
    no_vectors = np.zeros((0, 10), np.int8)
    literal, shortcut = best_times(
        lambda: literal_distances(clicks, 10, 20, 10, no_vectors, distances),
        lambda: search_sessions(cohort.log, cohort.task),
        repeats=2,
    )
    assert distances.min() / 20 == search_sessions(cohort.log, cohort.task).distances[0]
    each = shortcut / SESSIONS
    print(
        f"| Search, per session | {each * 1e6:.1f} µs | literal search, {literal:.2f} s | {literal / each:,.0f}× |"
    )
    with tempfile.TemporaryDirectory() as folder:
        write_table(cohort.log.to_frame(), log := Path(folder, "log.csv"))
        whole, _ = run_command("fit", "shopping", log, "--method", "grid", "--out", Path(folder, "out"))
    total = literal * SESSIONS
    print(
        f"| Whole command, {SESSIONS:,} sessions | {whole:.1f} s | literal, {total:,.0f} s | {total / whole:,.0f}× |"
    )


def vector_environment(environments: int = 1024, steps: int = 2000) -> None:
    def run(env, actions):
        env.reset(seed=0)
        for action in actions:
            env.step(action)

    runs = []
    for name in ("revealed/Shopping-v0", "CartPole-v1"):
        env = gym.make_vec(name, environments, vectorization_mode="vector_entry_point")
        actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(steps, environments))
        runs.append(partial(run, env, actions))
    ours, cartpole = (environments * steps / seconds / 1e6 for seconds in best_times(*runs))
    print(
        f"| {environments:,} environments | {ours:.0f}M steps/s | CartPole, {cartpole:.0f}M | {ours / cartpole:.1f}× |"
    )


def simulation() -> None:
    def stepped():
        revealed.rollout_shopping(gym.make("revealed/Shopping-v0"), lambda seen: 0, sessions=100)

    ours, single = best_times(lambda: revealed.simulate_shopping(people=250_000), stepped, repeats=2)
    rival = single * 10_000
    print(
        f"| A million sessions | {ours:.1f} s | single environment, {rival:,.0f} s | {rival / ours:,.0f}× |"
    )


if __name__ == "__main__":
    print("| What | Ours | Beside it | Ratio |\n|---|---|---|---|")
    search()
    vector_environment()
    simulation()
