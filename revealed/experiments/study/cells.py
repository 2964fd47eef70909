"""One validation of a study, complete in itself so that any machine can run it."""

import hashlib
import json
import tempfile
import threading
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from revealed.core.threads import one_thread
from revealed.experiments.study.plan import Plan, names_module
from revealed.experiments.study.sources import load_exactly, source_file, user_code
from revealed.experiments.study.tasks import studied

# Thread limits and torch's random state belong to the whole process, so its cells take turns.
_TURN = threading.Lock()


@dataclass(frozen=True)
class Cell:
    number: int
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
    first_of_cohort: int
    """The number of the first cell that has the same cohort, and so the same Bayes floor."""
    floor: dict[str, float] | None = None
    """The floor's scores, if that cell has already found them."""


@dataclass(frozen=True)
class Outcome:
    number: int
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None

    @property
    def floor(self) -> dict[str, float] | None:
        return (
            None
            if self.error
            else {name: value for name, value in self.scores.items() if name.endswith("_floor")}
        )


def make_cells(plan: Plan) -> list[Cell]:
    """List the cells, repeat by repeat. A repeat has one seed, so its methods see the same cohort."""
    code = {plugin: user_code(plugin) for plugin in plan.plugins()}
    conditions, of_floor = plan.conditions(), studied(plan.task).floor_options
    prepared = []
    firsts: dict[object, int] = {}
    for place, (columns, options) in enumerate(conditions):
        files = {name: path.read_bytes() for name, path in plan.files(options).items()}
        plugins = [value for value in (plan.task, *options.values()) if names_module(value)]
        own = {module: digest for plugin in plugins for module, digest in code[plugin].items()}
        cohort = place if of_floor is None else repr([options.get(name, ...) for name in sorted(of_floor)])
        prepared.append(
            (columns, options, files, own, _inputs(files, plugins, own), firsts.setdefault(cohort, place))
        )
    cells: list[Cell] = []
    for repeat, sequence in enumerate(np.random.SeedSequence(plan.seed).spawn(plan.repeats)):
        seed = int(sequence.generate_state(1)[0] >> 1)
        for columns, options, files, own, inputs, first in prepared:
            named, first_number = columns | {"repeat": repeat, "seed": seed}, repeat * len(conditions) + first
            cells.append(Cell(len(cells), plan.task, seed, named, options, files, own, inputs, first_number))
    return cells


def _inputs(files: dict[str, bytes], plugins: list[str], code: dict[str, str]) -> str:
    paths = [source_file(plugin.partition(":")[0]) for plugin in plugins]
    named = hashlib.sha256(b"".join([*files.values(), *(path.read_bytes() for path in paths if path)]))
    # Code with no file, as in a notebook, cannot be told from its earlier self, so its cells always run again.
    everything = "".join(code.values()) if all(paths) else uuid.uuid4().hex
    return f"{named.hexdigest()} {hashlib.sha256(everything.encode()).hexdigest()}"


def fingerprint(cells: list[Cell]) -> str:
    """Return a digest that two plans share only if they ask for the same runs."""
    asked = [(cell.task, cell.seed, cell.options) for cell in cells]
    return hashlib.sha256(json.dumps(asked, sort_keys=True, default=str).encode()).hexdigest()


def run_cell(cell: Cell) -> Outcome:
    """Run on one thread, so that the result is the same wherever it runs. A failure is an outcome too."""
    try:
        with _TURN, tempfile.TemporaryDirectory() as folder:
            load_exactly(cell.code)
            validate = studied(cell.task).validate
            options: dict[str, Any] = cell.options | ({} if cell.floor is None else {"floor": False})
            for name, content in cell.files.items():
                copy = Path(folder, name + Path(options[name]).suffix)
                copy.write_bytes(content)
                options[name] = str(copy)
            with one_thread(), threadpool_limits(1):
                scores = validate(seed=cell.seed, **options).scores | (cell.floor or {})
        return Outcome(cell.number, {name: float(value) for name, value in scores.items()})
    except (Exception, SystemExit) as error:
        return Outcome(cell.number, error=f"{type(error).__name__}: {error}")
