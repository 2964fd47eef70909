"""Reading the MSNBC log, and writing large tables, each beside pandas.

Run from the checkout: ``python -m benchmarks.logs DATA``, where DATA holds ``msnbc/all.parquet``.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import revealed
from benchmarks.timing import best_times, peak_gigabytes
from revealed.logs.writing import write_table


def reading(parquet: Path, path: Path) -> None:
    log = revealed.read_shopping_log(parquet)
    peak = peak_gigabytes()
    write_table(log.table, path)

    def bare():
        table = pd.read_csv(path, dtype=dict.fromkeys(["person", "session", "page"], "category"))
        table.sort_values(["person", "session", "step"])

    *ours, rival = best_times(
        lambda: revealed.read_shopping_log(parquet), lambda: revealed.read_shopping_log(path), bare, repeats=1
    )
    for name, seconds in zip((f"Parquet ({peak:.2f} GB at most)", "CSV"), ours, strict=True):
        print(
            f"| Read {len(log):,} clicks, {name} | {seconds:.1f} s | {rival:.1f} s | {rival / seconds:.1f}× |"
        )


def writing(name: str, table: pd.DataFrame, path: Path) -> None:
    part = table.iloc[: len(table) // 50]
    ours, rival = best_times(
        lambda: write_table(table, path), lambda: part.to_csv(path, index=False), repeats=1
    )
    print(f"| Write {len(table):,} {name} | {ours:.1f} s | {50 * rival:.0f} s | {50 * rival / ours:.1f}× |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    print("| What | Ours | pandas | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        reading(Path(sys.argv[1], "msnbc", "all.parquet"), path)
        rng, people = np.random.default_rng(0), np.arange(1_000_000)
        for name, length in (("events", 20), ("rewards", 17)):
            clicks = rng.integers(17, size=length * len(people))
            pages = [f"page {number}" for number in range(17)]
            table = revealed.ShoppingLog.from_arrays(
                pages, clicks, np.full(len(people), length), people
            ).table
            if name == "rewards":
                weights = {column: rng.random(len(table)) for column in ("weight", "lower", "upper")}
                table = table[["person", "page"]].assign(**weights)
            writing(name, table, path)
