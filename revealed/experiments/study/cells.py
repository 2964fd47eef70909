"""One validation of a study, complete in itself so that any machine can run it."""

import hashlib
import json
import tempfile
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from revealed.core.threads import one_thread
from revealed.experiments.study.plan import Plan, find_validation
from revealed.experiments.study.sources import load_exactly, source_file, user_code

Outcome: TypeAlias = dict[str, float] | str
"""A cell's scores, or the message of its error."""

# Thread limits and torch's random state belong to the whole process, so its cells take turns.
_TURN = threading.Lock()


@dataclass(frozen=True)
class Cell:
    """One condition of a plan, in one repeat."""

    task: str
    seed: int
    columns: dict[str, Any]
    """What names the cell in the results."""
    options: dict[str, Any]
    files: dict[str, bytes]
    """The contents of the files that options name."""
    code: dict[str, str]
    """A digest of each module of the user's that the cell runs."""
    inputs: str
    """A digest of those files and the modules named, then one of all ``code``. A result is stale once it changes."""


def make_cells(plan: Plan) -> list[Cell]:
    """List the cells, repeat by repeat. A repeat has one seed, so its methods see the same cohort."""
    conditions: list[Any] = []
    code_of = cache(user_code)
    for columns, options in plan.conditions():
        files = {name: path.read_bytes() for name, path in plan.files(options).items()}
        plugins = plan.plugins(options)
        code = {module: digest for plugin in plugins for module, digest in code_of(plugin).items()}
        paths = [source_file(plugin.partition(":")[0]) for plugin in plugins]
        named = b"".join([*files.values(), *(path.read_bytes() for path in paths if path)])
        # Code with no file, as in a notebook, cannot be told from its earlier self, so its cells always run again.
        imported = "".join(code.values()) if all(paths) else uuid.uuid4().hex
        conditions.append((columns, options, files, code, f"{_digest(named)} {_digest(imported.encode())}"))
    seeds = [
        int(each.generate_state(1)[0] >> 1) for each in np.random.SeedSequence(plan.seed).spawn(plan.repeats)
    ]
    return [
        Cell(plan.task, seed, columns | {"repeat": repeat, "seed": seed}, *rest)
        for repeat, seed in enumerate(seeds)
        for columns, *rest in conditions
    ]


def fingerprint(cells: Sequence[Cell]) -> str:
    """Return a digest that two plans share only if they ask for the same runs."""
    asked = [(cell.task, cell.seed, cell.options) for cell in cells]
    return _digest(json.dumps(asked, sort_keys=True, default=str).encode())


def run_cell(cell: Cell) -> Outcome:
    """Run on one thread, so that the result is the same wherever it runs. A failure is an outcome too."""
    try:
        with _TURN, tempfile.TemporaryDirectory() as folder:
            load_exactly(cell.code)
            (_, validate), options = find_validation(cell.task, cell.options), dict(cell.options)
            for name, content in cell.files.items():
                copy = Path(folder, name + Path(options[name]).suffix)
                copy.write_bytes(content)
                options[name] = str(copy)
            with one_thread(), threadpool_limits(1):
                scores = validate(seed=cell.seed, **options).scores
        return {name: float(value) for name, value in scores.items()}
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
