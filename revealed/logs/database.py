"""The private DuckDB database through which files are read and written, and the pieces of SQL that readers share."""

import errno
import glob
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.spelling import NOTHING

MEMORY_LIMIT = "1GB"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Database(NamedTuple):
    """A connection, and a scratch folder that lasts as long."""

    connection: duckdb.DuckDBPyConnection
    folder: str
    worker: ThreadPoolExecutor

    def run(self, sql: str) -> list[NDArray[Any]]:
        """Run ``sql``, and return its columns. One that has a NULL is a masked array.

        DuckDB can miss Ctrl-C until a query ends, so this thread only waits, and passes it on.
        """
        running = self.worker.submit(lambda: self.connection.execute(sql).fetchnumpy())
        try:
            while not wait([running], 0.2).done:
                pass
        finally:
            while not running.done():
                self.connection.interrupt()
                wait([running], 0.02)
        try:
            return list(running.result().values())
        except duckdb.Error as error:
            raise _of_the_machine(error) from None

    def select(self, expression: str, table: str = "rows") -> NDArray[Any]:
        """The value of an SQL ``expression`` in each row of ``table``, which a condition may follow."""
        return self.run(f"SELECT {expression} AS x FROM {table}")[0]

    def register(self, name: str, columns: dict[str, Any]) -> None:
        """Let SQL read the arrays ``columns`` as the table ``name``."""
        self.connection.register(name, pd.DataFrame(columns, copy=False))

    def scratch(self) -> Path:
        """A new place for a temporary file."""
        return Path(tempfile.mkdtemp(dir=self.folder), "copy")


@contextmanager
def database() -> Iterator[Database]:
    """Open a database that never fetches an extension, and spills to disk rather than grow past 1 GB."""
    with tempfile.TemporaryDirectory(prefix="revealed-") as folder:
        config: dict[str, Any] = {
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
                yield Database(connection, folder, worker)
            except OSError as error:
                if error.errno in _NO_ROOM and str(error.filename or folder).startswith(folder):
                    raise OSError(
                        error.errno,
                        f"{error.strerror}, in the temporary folder {Path(folder).parent}. Make room there, or "
                        "name another folder in TMPDIR.",
                    ) from None
                raise


def _of_the_machine(error: duckdb.Error) -> Exception:
    """A failure of the disk or the memory as Python's own error, so that no reader blames a file's content for it."""
    text = str(error).replace('\\"', '"')  # some messages are JSON
    if isinstance(error, duckdb.OutOfMemoryException):
        full = "max_temp_directory_size" in text
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) if full else MemoryError(_cause(error))
    if not isinstance(error, duckdb.IOException) and "Could not write" not in text:
        return error
    for code in _NO_ROOM:
        if os.strerror(code) in text:
            return OSError(code, os.strerror(code), *re.findall(r'file "([^"]*)"', text)[:1])
    return OSError(_cause(error))


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn DuckDB's complaints into errors about the file ``name``, in the user's terms."""
    try:
        yield
    except duckdb.Error as error:
        if "Maximum line size" in str(error):
            raise ValueError(f"{name} has a row over 2 MB long. Look for an unpaired quote.") from None
        if line := re.search(r"CSV Error on Line: (\d+)", str(error)):
            why = "more cells than the header" if "Number of Columns" in str(error) else "an unpaired quote"
            raise ValueError(f"{name}, line {line[1]}: the row has {why}.") from None
        raise ValueError(
            f"{name} cannot be read: " + re.sub(r' (in )?file "[^"]*"', "", _cause(error))
        ) from None


def _cause(error: Exception) -> str:
    """The first line of DuckDB's message, which goes on to advice that only SQL users can take."""
    return str(error).splitlines()[0].split("Error: ", 1)[-1]


def literal(text: str) -> str:
    """``text`` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def listed(texts: Iterable[str]) -> str:
    """``texts`` as an SQL list."""
    return f"[{', '.join(map(literal, texts))}]"


def identifier(name: str) -> str:
    """``name`` in double quotes, as SQL has a name and CSV a cell."""
    return '"' + name.replace('"', '""') + '"'


def trimmed(sql: str) -> str:
    """SQL for text without spaces of any kind at its ends, and '' for NULL."""
    spaces = r"[\s\pZ\x{200b}\x{feff}]+"
    slow = f"regexp_replace(coalesce({sql}, ''), '^{spaces}|{spaces}$', '', 'g')"
    return f"CASE WHEN {sql} BETWEEN '!' AND '~' AND ascii({sql}[-1]) BETWEEN 33 AND 126 THEN {sql} ELSE {slow} END"


def is_nothing(sql: str) -> str:
    """SQL: whether the text is one of ``NOTHING``."""
    return f"lower({trimmed(sql)}) IN {listed(sorted(NOTHING))}"


def one_file(path: Path) -> str:
    """The arguments that make DuckDB take ``path`` as one file, and find no meaning in its folders' names."""
    return f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning=false"
