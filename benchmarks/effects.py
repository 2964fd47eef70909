"""Do planted slopes and interactions come back with their intervals' coverage? (docs/power.md)

python benchmarks/effects.py [COHORTS]
"""

import sys

import pandas as pd

import revealed
from revealed.experiments.validation import paired_effects

LEARNERS = {"task": "reversal", "model": "rescorla-wagner", "rivals": "none", "steps": 50}
CASES = {
    "satiation": ("shopping", {"pages": 4, "people": 40}, "home", 0.1),
    "browsing": ("shopping", {"pages": 4, "people": 200, "reward": "browsing"}, "home", 0.1),
    "belief": ("belief", LEARNERS | {"people": 30}, "learning_rate", 0.2),
    "planning": ("planning", {"pages": 12, "people": 30, "sessions": 8, "fit_discount": 0.8}, "product", 0.5),
}

if __name__ == "__main__":
    for case, (name, options, parameter, size) in CASES.items():
        task, tables = revealed.find_task(name), []
        effects = {f"{parameter}~age": size / 40, f"{parameter}~group:condition": size}
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10):
            settings = task.ValidationSettings(effects=effects, seed=seed, **{"sessions": 2} | options)
            tables.append(paired_effects(*task.simulated_fit(settings)))
        table = pd.concat(tables).eval("held = lower <= truth <= upper")
        planted = table.query("planted").groupby("label")[["truth", "estimate", "held"]].mean()
        print(f"{case}: {table['held'].mean():.0%} of all {len(table)} intervals hold\n{planted}", flush=True)
