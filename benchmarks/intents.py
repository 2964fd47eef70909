"""What-if intervals on shops with hidden intents: python -m benchmarks.intents SITES FIRST_SEED [SESSIONS] [KIND…]."""

import sys
import time

import numpy as np
import pandas as pd

import revealed
from benchmarks.intent_sites import KINDS, shop
from revealed.experiments.goals.changes import Change
from revealed.experiments.goals.forecast import CONVERSIONS, forecast, forecast_small

LINKS = [
    Change("cart", 1.25, "product"),
    Change("shipping", 1.25, "product"),
    Change("reviews", 1.25, "product"),
    Change("checkout", 1.25, "cart"),
]
REMOVALS = [Change("shipping", 0), Change("product", 0)]


def answers(kind, seed, sessions, jitter=0.25):
    """Yield the true change in conversions and the default fit's, as shares of the true rate before."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    site, start = shop(kind, rng, jitter), time.process_time()
    fit = revealed.fit_shopping(site.log(sessions, rng), goal="paid", seed=seed)
    about = {"kind": kind, "seed": seed, "intents": len(fit.intents), "seconds": time.process_time() - start}
    simulator, rate = revealed.make_twin(fit).simulator(seed), site.conversion()
    tables = [*forecast_small(simulator, LINKS).tables, *(forecast(simulator, each) for each in REMOVALS)]
    for change, table in zip(LINKS + REMOVALS, tables, strict=True):
        question = f"{change.source} → {change.page}" if change.source else f"remove {change.page}"
        truth, found = site.scaled(*change).conversion() / rate - 1, table.loc[CONVERSIONS] / rate
        yield about | {"question": question, "truth": truth, **found[["change", "lower", "upper"]]}


def summary(table):
    table = table.assign(
        holds=table["truth"].between(table["lower"], table["upper"]),
        error=(table["change"] - table["truth"]).abs(),
        size=table["truth"].abs(),
        width=table["upper"] - table["lower"],
    )
    by_kind = table.groupby("kind", sort=False)
    return pd.concat(
        [
            by_kind[["intents", "seconds", "holds"]].mean().T,
            (by_kind["error"].sum() / by_kind["size"].sum()).to_frame("error").T,
            *(
                table.pivot_table(each, "question", "kind").add_prefix(f"{each}: ", axis=0)
                for each in ("holds", "width")
            ),
        ]
    )


if __name__ == "__main__":
    sites, first, sessions = map(int, [*sys.argv[1:4], 20_000][:3])
    rows = []
    for seed in range(first, first + sites):
        for kind in sys.argv[4:] or KINDS:
            rows += (new := list(answers(kind, seed, sessions, 0.25 * (seed > 0))))
            print(
                pd.DataFrame(new).round(4).to_csv(header=False, index=False),
                end="",
                file=sys.stderr,
                flush=True,
            )
    print(summary(pd.DataFrame(rows)).round(3).to_string())
