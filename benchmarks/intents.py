"""What-if intervals on shops with hidden intents: python -m benchmarks.intents SITES FIRST_SEED [SESSIONS] [KIND…]."""

import sys
import time

import numpy as np
import pandas as pd

import revealed
from benchmarks.intent_sites import KINDS, shop

QUESTIONS = [
    ("cart", 1.25, "product"),
    ("shipping", 1.25, "product"),
    ("reviews", 1.25, "product"),
    ("checkout", 1.25, "cart"),
    ("shipping", 0, None),
    ("product", 0, None),
]


def answers(kind, seed, sessions, jitter=0.25):
    """Yield the true change in conversions and the default fit's, as shares of the rate before."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    site, start = shop(kind, rng, jitter), time.process_time()
    fit = revealed.fit_shopping(site.log(sessions, rng), goal="paid", seed=seed)
    about = {"kind": kind, "seed": seed, "intents": len(fit.intents), "seconds": time.process_time() - start}
    for page, factor, source in QUESTIONS:
        found = fit.what_if(page, factor, source=source, seed=seed).loc["(conversions)"]
        truth = site.scaled(page, factor, source).conversion() / site.conversion() - 1
        question = f"{source} → {page}" if source else f"remove {page}"
        yield about | {
            "question": question,
            "truth": truth,
            **found[["change", "lower", "upper"]] / found["before"],
        }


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
