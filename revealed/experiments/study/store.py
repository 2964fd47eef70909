"""The finished cells of a study, saved one by one so that a killed study loses none."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from revealed.experiments.study.cells import Cell, Outcome, fingerprint
from revealed.experiments.study.sources import build


class CellStore:
    """A SQLite file that belongs to one plan and one build of ``revealed``; in memory without a path.

    Attributes:
        version: The build that ran the cells.
        outcomes: By number, the cells that succeeded with today's inputs. The others are to be run again. Another
            build's failures cannot be retried, so they stand.
    """

    def __init__(self, path: Path | None, cells: Sequence[Cell]) -> None:
        self._cells, ours, asked = cells, build(), fingerprint(cells)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            database = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=30)
            self._run, self.close = database.execute, database.close
            self._run("CREATE TABLE IF NOT EXISTS study (version, plan)")
            self._run("CREATE TABLE IF NOT EXISTS cell (number PRIMARY KEY, inputs, scores, error)")
            self._run(
                "INSERT INTO study (version, plan) SELECT ?, ? WHERE NOT EXISTS (SELECT * FROM study)",
                (ours, asked),
            )
            self.version, plan = self._run("SELECT version, plan FROM study").fetchone()
            rows = self._run("SELECT number, inputs, scores, error FROM cell").fetchall()
        except sqlite3.DatabaseError as error:
            raise ValueError(f"Cannot keep the study's cells in {path}: {error}.") from error
        self.outcomes: dict[int, Outcome] = {
            number: error or json.loads(scores)
            for number, inputs, scores, error in rows
            # Release 0.1.0 stored only the first of the two digests.
            if plan == asked
            and cells[number].inputs.startswith(inputs)
            and (not error or self.version != ours)
        }
        if plan != asked or (self.version != ours and len(self.outcomes) < len(cells)):
            self.close()
            other = f"cells that revealed {self.version} ran, and this is revealed {ours}, which cannot add to them"
            raise ValueError(
                f"{path} holds {other if plan == asked else 'the results of another plan'}. Choose another --out, or "
                "delete that folder."
            )

    def save(self, number: int, outcome: Outcome) -> None:
        self.outcomes[number] = outcome
        result = (None, outcome) if isinstance(outcome, str) else (json.dumps(outcome), None)
        try:
            self._run(
                "INSERT OR REPLACE INTO cell (number, inputs, scores, error) VALUES (?, ?, ?, ?)",
                (number, self._cells[number].inputs, *result),
            )
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot save a cell of the study: {error}. Run it again to resume.") from error
