"""Every verb's command beside an earlier commit's: ``python -m benchmarks.release [COMMIT] [WORD ...]``.

Each runs in a new process, in turn, with its kernels compiled. Words choose the commands that contain one of them.
"""

import contextlib
import sys
import tempfile

import numpy as np

from benchmarks.timing import CHECKOUT, release_source, run_command

RELEASE = "e782be3"
"""The commit of release 0.2.0."""
SEEDS = (20, 21, 22, 23, 24)
"""The first one's run may have to compile, and is not counted."""
INPUTS = {
    "clicks": "simulate shopping --people 60 --effect 1",
    "browsed": "simulate shopping --people 3000 --reward browsing",
    "trials": "simulate belief --task reversal",
    "paths": "simulate planning --people 100",
}
COMMANDS = [
    "simulate shopping --people 20000",
    "simulate belief",
    "simulate planning",
    "validate shopping",
    "validate shopping --people 200 --method grid",
    "validate shopping --method maxent",
    "validate belief",
    "fit shopping clicks/events.csv --by gender",
    "fit shopping browsed/events.csv --goal checkout",
    "fit belief trials/events.csv --task reversal",
    "fit planning paths/events.csv --task paths/moves.csv --what-if paths/changed_moves.csv",
    "fit planning paths/events.csv --task paths/moves.csv --shared",
    "identify clicks/events.csv --label gender",
    "consistency clicks/events.csv",
]


def main(commit=RELEASE, *words):
    sources = CHECKOUT, release_source(commit)
    print(f"| Command | Now | {commit} | Ratio | Memory now | Then |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, command in INPUTS.items():
            run_command(*command.split(), "--seed", SEEDS[0], "--out", name)
        for number, command in enumerate(COMMANDS):
            if words and not any(word in command for word in words):
                continue
            runs = [
                [
                    run_command(*command.split(), "--seed", seed, "--out", f"{number}-{side}", source=source)
                    for side, source in enumerate(sources)
                ]
                for seed in SEEDS
            ]
            (now, memory), (then, before) = np.mean(runs[1:], axis=0)
            print(
                f"| `{command}` | {now:.1f} s | {then:.1f} s | {now / then:.2f} | {memory:.2f} GB | {before:.2f} GB |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
