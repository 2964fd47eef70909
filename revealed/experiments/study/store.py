"""The finished cells of a study, saved one by one so that a killed study loses none."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from revealed.experiments.study.cells import Cell, Outcome, fingerprint
from revealed.experiments.study.sources import build

FORMAT = 1


class CellStore:
    """A SQLite file that belongs to one plan and one build of ``revealed``; in memory without a path."""

    def __init__(self, path: Path | None, cells: Sequence[Cell]) -> None:
        self._cells = cells
        owner = (FORMAT, build(), fingerprint(list(cells)))
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=30)
            run = self._database.execute
            run("CREATE TABLE IF NOT EXISTS study (format, version, plan)")
            run("CREATE TABLE IF NOT EXISTS cell (number PRIMARY KEY, inputs, columns, scores, error)")
            run("INSERT INTO study SELECT ?, ?, ? WHERE NOT EXISTS (SELECT * FROM study)", owner)
            found = run("SELECT * FROM study").fetchone()
        except sqlite3.DatabaseError as error:
            raise ValueError(f"Cannot keep the study's cells in {path}: {error}.") from error
        self.version: str = found[1]
        """The build that ran the cells."""
        other = None
        if found[2] != owner[2]:
            other = "the results of another plan"
        elif self.version != build() and len(self.finished()) < len(cells):
            other = f"cells that revealed {self.version} ran, and this is revealed {build()}, which cannot add to them"
        if other:
            self.close()
            raise ValueError(f"{path} holds {other}. Choose another --out, or delete that folder.")

    def finished(self) -> dict[int, Outcome]:
        """Return the cells that succeeded with today's inputs. The others are to be run again.

        Another build's failures cannot be retried, so they stand.
        """
        rows = self._database.execute("SELECT number, inputs, scores, error FROM cell")
        return {
            number: Outcome(number, json.loads(scores), error)
            for number, inputs, scores, error in rows
            # Release 0.1.0 stored only the first of the two digests.
            if self._cells[number].inputs.startswith(inputs) and (error is None or self.version != build())
        }

    def save(self, outcome: Outcome) -> None:
        cell = self._cells[outcome.number]
        row = (cell.number, cell.inputs, json.dumps(cell.columns, default=str), json.dumps(outcome.scores))
        try:
            self._database.execute(
                "INSERT OR REPLACE INTO cell VALUES (?, ?, ?, ?, ?)", (*row, outcome.error)
            )
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot save a cell of the study: {error}. Run it again to resume.") from error

    def close(self) -> None:
        self._database.close()
