"""How long a user waits: the tables of docs/results/speed.md.

python -m benchmarks.speed commands [WORD ...]    # each in a new process; words choose the rows that contain one
python -m benchmarks.speed functions              # the Python API, in one process
python -m benchmarks.speed first                  # with no compiled kernels, and then with them
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import revealed
from benchmarks.timing import run_command

SEED = 71
URL_PEOPLE = 300, 100_000
COMMANDS = [
    # The command, and its small and large {n}. A command with --out writes what later ones read.
    ("simulate shopping --people {n} --effect 1 --out clicks{n}", 30, 3_000),
    ("simulate shopping --people {n} --reward browsing --out visits{n}", 300, 10_000),
    ("simulate belief --task reversal --people {n} --steps 60 --out trials{n}", 17, 1_000),
    ("simulate belief --task go-nogo --people {n} --out cues{n}", 20, 200),
    ("simulate planning --people {n} --out paths{n}", 40, 400),
    ("simulate control --people {n} --out steps{n}", 20, 400),
    ("fit shopping clicks{n}/events.csv --out fitted{n}", 30, 3_000),
    ("fit shopping clicks{n}/events.csv --method grid", 30, 3_000),
    ("fit shopping visits{n}/events.csv --goal checkout --out site{n}", 300, 10_000),
    ("fit belief trials{n}/events.csv --task reversal", 17, 1_000),
    ("fit belief cues{n}/events.csv --task go-nogo", 20, 200),
    ("fit planning paths{n}/events.csv --task paths{n}/moves.csv", 40, 400),
    ("fit planning paths{n}/events.csv --task paths{n}/moves.csv --shared", 40, 400),
    ("fit control steps{n}/events.csv --discount 0.9", 20, 400),
    ("simulate shopping --people {n} --out later{n}", 5, 3_000),
    ("predict fitted30 later{n}/events.csv", 5, 3_000),
    ("what-if site{n} product=1.5", 300, 10_000),
    ("identify clicks{n}/events.csv --label gender", 30, 3_000),
    ("consistency clicks{n}/events.csv", 30, 3_000),
    ("pages urls{n}.csv", *URL_PEOPLE),
    ("study identity-null --repeats {n} --out nulls{n}", 4, 40),
]
AWKWARD = [
    # Logs that strain a default, after a well-suited one of the first's size.
    "validate shopping --people 150",
    "fit shopping independent.csv",
    "validate shopping --people 150 --agent greedy",
    "validate shopping --method maxent",
    "validate belief --task reversal --people 1 --steps 1020",
    "validate belief --task tiger --people 17 --steps 60",
    "validate planning --task Taxi-v4 --agent optimal",
    "fit planning searches.csv --task links.csv --discount 0.9",
]
FIRST = ["validate shopping", "validate belief --task reversal --people 10", "validate planning --people 20"]
FUNCTIONS = """
clicks = simulate_shopping(people=30 * n, effect=1, seed=SEED)
read_shopping_log(clicks.log.to_frame())
pooled = fit_shopping(clicks.log)
predict_shopping(pooled, renamed(clicks.log))
scored = score_shopping(clicks, pooled)
assess_shopping(pooled)
to_arviz(pooled)
pooled.save(f"saved{n}")
load_fit(f"saved{n}")
plot_recovery(scored).savefig("figure.png")
identify(clicks.log, "gender", method="grid")
consistency(clicks.log, method="grid")
visits = simulate_shopping(people=300 * n, reward="browsing", seed=SEED)
site = fit_shopping(visits.log, goal="checkout")
analyse_goal(site)
predict_goal(site, renamed(visits.log))
make_twin(site).what_if("product", 1.5)
plot_flows(visits.log).savefig("figure.png")
trials = simulate_belief(task="reversal", people=17 * n, steps=60, seed=SEED)
learner = fit_belief(trials.log, task="reversal")
learner.compare()
predict_belief(learner, renamed(trials.log))
score_belief(trials, learner)
compare_behaviour(learner)
recover_parameters(learner)
plot_beliefs(learner).savefig("figure.png")
paths = simulate_planning(people=20 * n, seed=SEED)
solve_mdp(grid_task(10 * n), discount=0.99)
planner = fit_planning(paths.log, paths.task)
predict_planning(planner, renamed(paths.log))
what_if_planning(planner, redesign(paths.task))
score_planning(paths, planner)
steps = simulate_control(people=20 * n, seed=SEED)
walker = fit_control(steps.log, discount=0.9)
predict_control(walker, renamed(steps.log))
score_control(steps, walker)
"""


def independent_clicks(rng, people=150, pages=10, sessions=4, steps=20):
    """Clicks that are drawn independently from each person's tastes, which no reward assumes."""
    tastes = rng.dirichlet(np.full(pages, 3), people)
    clicks = np.concatenate([rng.choice(pages, sessions * steps, p=own) for own in tastes])
    session = np.arange(len(clicks)) // steps
    return pd.DataFrame(
        {"person": session // sessions, "session": session, "page": [f"p{a}" for a in clicks]}
    )


def urls(rng, people, views=10):
    """Views of a shop with 5,000 addresses under each of four paths."""
    paths = rng.choice(["product", "category", "help", "blog"], people * views)
    addresses = [f"https://shop.example/{path}/{rng.integers(5_000)}" for path in paths]
    return pd.DataFrame({"person": np.arange(people).repeat(views), "page": addresses})


def searches(rng, pages=4_600, links=26, goals=3_000):
    """Return a site's links, and three searches for each goal by people who mostly take a shortest way."""
    popularity = 1 + rng.pareto(1.5, pages)
    targets = rng.choice(pages, (pages, links), p=popularity / popularity.sum())
    targets[:, 0] = np.roll(np.arange(pages), -1)
    moves = pd.DataFrame({"state": np.arange(pages).repeat(links), "next": targets.ravel()})
    moves = moves.drop_duplicates().query("state != next")
    moves = moves.assign(click=1, hub=np.log(popularity[moves["next"]]), similar=rng.random(len(moves)))
    back = sparse.csr_array((moves["click"], (moves["next"], moves["state"])))
    wanted, rows = rng.choice(pages, goals, replace=False), []
    away = sparse.csgraph.dijkstra(back, indices=wanted, unweighted=True)
    for session in range(3 * goals):
        number, state = session % goals, rng.integers(pages)
        for _ in range(30):
            rows.append((session // 9, session, state, wanted[number]))
            if state == wanted[number]:
                break
            open_links = np.setdiff1d(targets[state], state)
            state = open_links[np.argmax(rng.gumbel(size=len(open_links)) - 4 * away[number, open_links])]
    return moves, pd.DataFrame(rows, columns=["person", "session", "state", "goal"])


def timed(command, **environment):
    """Return a cell: the seconds, the memory, and a mark if a fit did not converge."""
    words = command.split()
    words += ["--seed", SEED] * (words[0] not in ("predict", "pages")) + ["--out", "out"] * (
        "--out" not in words
    )
    seconds, gigabytes = run_command(*words, **environment)
    summary = json.loads(Path(words[words.index("--out") + 1], "summary.json").read_text(encoding="utf-8"))
    stopped = words[0] in ("fit", "validate") and summary["fit"]["converged"] is False
    return f"{seconds:.0f} s, {gigabytes:.1f} GB" + " †" * stopped


def commands(*chosen):
    def wanted(command):
        return not chosen or command.startswith("simulate") or any(word in command for word in chosen)

    for people in URL_PEOPLE:
        urls(np.random.default_rng(SEED), people).to_csv(f"urls{people}.csv", index=False)
    for command, *sizes in COMMANDS:
        if wanted(command):
            cells = [f"{n:,} | {timed(command.format(n=n))}" for n in sizes]
            shown = command.partition(" --out")[0].replace("{n}/events.csv", "").replace("{n}/", "/")
            print(f"| `{shown.replace('{n}', 'N')}` | {' | '.join(cells)} |", flush=True)
    rng = np.random.default_rng(SEED)
    tables = independent_clicks(rng), *searches(rng)
    for name, table in zip(("independent", "links", "searches"), tables, strict=True):
        table.to_csv(f"{name}.csv", index=False)
    for command in filter(wanted, AWKWARD):
        print(f"| `{command}` | {timed(command)} |", flush=True)


def first():
    for command in FIRST:
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (timed(command, NUMBA_CACHE_DIR=cache) for _ in range(2))
        print(f"| `{command}` | {cold} | {warm} |", flush=True)
    print(f"| `--help` | {run_command('--help')[0]:.1f} s | |")


def renamed(log):
    """Return the same choices as those of new people."""
    return log.to_frame().assign(person=lambda table: "new " + table["person"].astype(str))


def functions():
    public = {name: getattr(revealed, name) for name in revealed.__all__ if name in FUNCTIONS}
    spaces = [public | {"n": n, "SEED": SEED, "renamed": renamed} for n in (1, 10)]
    for line in FUNCTIONS.strip().splitlines():
        seconds = []
        for names in spaces:
            start = time.perf_counter()
            exec(line, names)
            seconds.append(f"{time.perf_counter() - start:.1f}")
        print(f"| `{line.replace(', seed=SEED', '')}` | {' | '.join(seconds)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        {each.__name__: each for each in (commands, functions, first)}[sys.argv[1]](*sys.argv[2:])
