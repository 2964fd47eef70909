"""The private DuckDB database through which files are read and written."""

import errno
import glob
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")

MEMORY_LIMIT = "1GB"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Database:
    """A connection, and a scratch folder that lasts as long."""

    connection: duckdb.DuckDBPyConnection
    folder: Path
    _worker: ThreadPoolExecutor

    def records(self, sql: str) -> list[tuple[Any, ...]]:
        """Run ``sql``, and return its rows."""
        return self._run(lambda: self.connection.execute(sql).fetchall())

    def arrays(self, sql: str) -> list[NDArray[Any]]:
        """Run ``sql``, and return its columns, which must have no NULL."""
        columns = self._run(lambda: self.connection.execute(sql).fetchnumpy())
        return [np.asarray(column) for column in columns.values()]

    def _run(self, query: Callable[[], Result]) -> Result:
        """DuckDB can miss Ctrl-C until a query ends, so this thread only waits, and passes it on."""
        running = self._worker.submit(query)
        try:
            while not wait([running], 0.2).done:
                pass
        finally:
            while not running.done():
                self.connection.interrupt()
                wait([running], 0.02)
        try:
            return running.result()
        except duckdb.Error as error:
            raise _of_the_machine(error) from None


def _of_the_machine(error: duckdb.Error) -> Exception:
    """A failure of the disk or the memory as Python's own error, so that no reader blames a file's content for it."""
    text = str(error).replace('\\"', '"')  # some messages are JSON
    file = re.search(r'file "([^"]*)"', text)
    if isinstance(error, duckdb.OutOfMemoryException):
        full = "max_temp_directory_size" in text
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) if full else MemoryError(cause(error))
    if not isinstance(error, duckdb.IOException) and "Could not write" not in text:
        return error
    code = next((code for code in _NO_ROOM if os.strerror(code) in text), None)
    return OSError(code, os.strerror(code), file and file[1]) if code else OSError(cause(error))


@contextmanager
def database() -> Iterator[Database]:
    """Open a database that never fetches an extension, and spills to disk rather than grow past 1 GB."""
    with tempfile.TemporaryDirectory(prefix="revealed-") as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # It turns a long IN list into a join, whose rows come back in any order. Our arrays rely on the order.
            "disabled_optimizers": "in_clause",
            "memory_limit": MEMORY_LIMIT,
            "threads": 2,
            "temp_directory": folder,
        }
        with duckdb.connect(config=config) as connection, ThreadPoolExecutor(1) as worker:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield Database(connection, Path(folder), worker)
            except OSError as error:
                if error.errno not in _NO_ROOM or not str(error.filename or folder).startswith(folder):
                    raise
                advice = "Make room there, or name another folder in TMPDIR"
                raise OSError(
                    error.errno, f"{error.strerror}, in the temporary folder {Path(folder).parent}. {advice}."
                ) from None


def literal(text: str) -> str:
    """``text`` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def listed(texts: Iterable[str]) -> str:
    """``texts`` as an SQL list."""
    return f"[{', '.join(map(literal, texts))}]"


def identifier(name: str) -> str:
    """``name`` as an SQL name."""
    return '"' + name.replace('"', '""') + '"'


def trimmed(sql: str) -> str:
    """SQL for text without spaces of any kind at its ends, and '' for NULL."""
    spaces = r"[\s\pZ\x{200b}\x{feff}]+"
    slow = f"regexp_replace(coalesce({sql}, ''), '^{spaces}|{spaces}$', '', 'g')"
    return f"CASE WHEN {sql} BETWEEN '!' AND '~' AND ascii({sql}[-1]) BETWEEN 33 AND 126 THEN {sql} ELSE {slow} END"


def cause(error: Exception) -> str:
    """The first line of DuckDB's message, which goes on to advice that only SQL users can take."""
    return str(error).splitlines()[0].split("Error: ", 1)[-1]


def one_file(path: Path) -> str:
    """The arguments that make DuckDB take ``path`` as one file, and find no meaning in its folders' names."""
    return f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning=false"
