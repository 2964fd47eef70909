"""Pin the numbers that every command writes: ``python -m tests.pinned.make``.

A command that samples is run under several seeds, which gives each column's Monte Carlo error.
"""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from revealed.cli.main import app

PINS = Path(__file__).with_name("pins.npz")
SEEDS = range(6)
PLAN = 'task = "shopping"\nrepeats = 2\n[fixed]\nmethod = "grid"\npeople = 5\n[vary]\nsessions = [1, 2]\n'
EXACT = {
    "clicks": "simulate shopping --people 16 --pages 4 --sessions 3 --steps 12 --effect 1",
    "browsed": "simulate shopping --people 60 --pages 4 --reward browsing",
    "trials": "simulate belief --task reversal --people 8 --steps 60",
    "paths": "simulate planning --people 12 --pages 12 --sessions 4",
    "validate-shopping": "validate shopping --people 6 --pages 4 --method grid --agent random",
    "validate-belief": "validate belief --people 3 --sessions 10 --states 2 --observations 2 --rivals none",
    "validate-planning": "validate planning --people 20 --pages 12 --shared",
    "study": "study plan.toml --jobs 1",
}
"""These give the same numbers on any processor, to rounding. Later commands read the first four's files."""
SAMPLED = {
    "satiation": "fit shopping clicks/events.csv --reward satiation --by gender",
    "grid": "fit shopping clicks/events.csv --method grid",
    "browsing": "fit shopping browsed/events.csv --reward browsing --goal product",
    "predict": "predict browsing clicks-renamed.csv",
    "learner": "fit belief trials/events.csv --task reversal --model rescorla-wagner --rivals habit",
    "pooled": "fit planning paths/events.csv --task paths/moves.csv --discount 0.8 --what-if paths/changed_moves.csv",
    "identify": "identify clicks/events.csv --label gender --method grid --permutations 19",
    "consistency": "consistency clicks/events.csv --method grid --permutations 19",
}
_DIAGNOSTICS = ["r_hat", "effective_draws", "seed"]


def run(name, seed=0):
    """Run a command in the current folder, into the folder ``name``. Return its numbers by file and column."""
    Path("plan.toml").write_text(PLAN)
    if name == "predict":
        run("browsing", seed)
        clicks = pd.read_csv("clicks/events.csv")
        clicks.assign(person="new " + clicks["person"]).to_csv("clicks-renamed.csv", index=False)
    app([*(EXACT | SAMPLED)[name].split(), "--seed", str(seed), "--out", name], standalone_mode=False)
    tables = {path.name: pd.read_csv(path) for path in Path(name).glob("*.csv")}
    if "models.csv" in tables:
        tables["models.csv"] = tables["models.csv"].sort_values("model")
    summary = json.loads(Path(name, "summary.json").read_text(encoding="utf-8"))
    tables["summary.json"] = pd.DataFrame([{key: x for key, x in summary.items() if isinstance(x, float)}])
    return {
        f"{name}/{file}/{column}": values.to_numpy(dtype=float)
        for file, table in tables.items()
        for column, values in table.drop(columns=_DIAGNOSTICS, errors="ignore")
        .select_dtypes("number")
        .items()
    }


def differences(one, other):
    """The size of each difference. It is infinite for a cell that is empty or infinite on only one side."""
    differ, sizes = (one != other) & ~(np.isnan(one) & np.isnan(other)), np.zeros(len(one))
    sizes[differ] = np.abs(one[differ] - other[differ])
    return np.where(np.isnan(sizes), np.inf, sizes)


def distance(one, other):
    """The root mean square difference."""
    return np.sqrt(np.square(differences(one, other)).mean())


if __name__ == "__main__":
    pins = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in EXACT | SAMPLED:
            first, *others = reversed([run(name, seed) for seed in (SEEDS[::-1] if name in SAMPLED else [0])])
            for key, values in first.items():
                error = (
                    np.sqrt(np.mean([distance(values, other[key]) ** 2 for other in others])) if others else 0
                )
                pins[key] = np.append(error, values).astype(np.float32)
    np.savez_compressed(PINS, **pins)
