"""The private DuckDB database through which files are read and written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb


@dataclass(frozen=True)
class Database:
    """A connection, and a scratch folder that lasts as long."""

    sql: duckdb.DuckDBPyConnection
    folder: Path


@contextmanager
def database() -> Iterator[Database]:
    """Open a database that never fetches an extension, and spills to disk rather than grow past 1 GB."""
    with tempfile.TemporaryDirectory(prefix="revealed-") as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": "1GB",
            "threads": 2,
            "temp_directory": folder,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield Database(connection, Path(folder))
            except duckdb.OutOfMemoryException as error:
                raise MemoryError(cause(error)) from None
            except duckdb.IOException as error:
                raise OSError(cause(error)) from None
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                    raise KeyboardInterrupt from None
                raise


def literal(text: str) -> str:
    """``text`` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    """``name`` as an SQL name."""
    return '"' + name.replace('"', '""') + '"'


def trimmed(sql: str) -> str:
    """SQL for text without spaces of any kind at its ends, and '' for NULL."""
    spaces = r"[\s\pZ\x{200b}\x{feff}]+"
    return f"regexp_replace(coalesce({sql}, ''), '^{spaces}|{spaces}$', '', 'g')"


def cause(error: Exception) -> str:
    """The first line of DuckDB's message, which goes on to advice that only SQL users can take."""
    return str(error).splitlines()[0].split("Error: ", 1)[-1]
