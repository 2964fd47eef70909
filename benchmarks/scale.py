"""The default ``fit shopping`` on a million people, beside a tenth of them.

Run as ``python -m benchmarks.scale DATA``. DATA has ``msnbc/all.parquet`` (docs/results/browsing.md). It takes a
few minutes, and 1.5 GB of the temporary folder.
"""

import json
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.timing import compile_default_fit, run_command


def main(data: Path) -> None:
    whole, times = data / "msnbc" / "all.parquet", []
    print("| Log | Clicks | Seconds | Times the tenth | GB | Report, kB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        tenth = Path(folder, "tenth.parquet")
        duckdb.read_parquet(str(whole)).filter("hash(person) % 10 = 0").write_parquet(str(tenth))
        compile_default_fit(folder)
        for name, log in {"A tenth of the people": tenth, "All": whole}.items():
            out = Path(folder, log.stem)
            seconds, memory = run_command("fit", "shopping", log, "--out", out)
            times.append(seconds)
            clicks = json.loads((out / "summary.json").read_text())["log"]["rows_used"]
            size = (out / "report.html").stat().st_size / 1e3
            print(
                f"| {name} | {clicks:,} | {seconds:.0f} | {seconds / times[0]:.1f} | {memory:.2f} | {size:.0f} |"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
